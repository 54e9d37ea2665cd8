/** VS Code's settings under the server's names. The manifest is the one list of them. */

import * as vscode from "vscode";
import manifest from "../package.json";

export const SECTION = "aiReview";

interface Declared {
  scope: string;
  enum?: unknown[];
  enumDescriptions?: string[];
}

const CLIENT_ONLY = ["serverPath", "groupBy"];
const DECLARED = new Map(
  manifest.contributes.configuration
    .flatMap((group) => Object.entries(group.properties) as [string, Declared][])
    .map(([id, declared]) => [id.slice(SECTION.length + 1), declared]),
);

/** Undefined where the user has set nothing. A workspace has a say only in settings of the window's scope. */
export function chosen(name: string): unknown {
  const values = vscode.workspace.getConfiguration(SECTION).inspect(name);
  return (DECLARED.get(name)?.scope === "window" ? values?.workspaceValue : undefined) ?? values?.globalValue;
}

/** No defaults, which would override the user's config.toml. */
export function serverSettings(): Record<string, unknown> {
  return Object.fromEntries(
    [...DECLARED.keys()]
      .filter((name) => !CLIENT_ONLY.includes(name))
      .map((name) => [name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`), chosen(name)] as const)
      .filter(([, value]) => value !== undefined),
  );
}

export function choicesOf(name: string): vscode.QuickPickItem[] {
  const declared = DECLARED.get(name);
  return (declared?.enum ?? [])
    .map((value, index) => ({ label: String(value), description: declared?.enumDescriptions?.[index] }))
    .filter(({ label }) => label);
}

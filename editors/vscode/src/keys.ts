/** API keys in secret storage, each under the variable by which it reaches the server. */

import * as vscode from "vscode";
import { tell } from "./text";

const VENDORS = [
  { label: "Anthropic", description: "ANTHROPIC_API_KEY" },
  { label: "OpenAI", description: "OPENAI_API_KEY" },
  { label: "OpenRouter", description: "OPENROUTER_API_KEY" },
  { label: "Google", description: "GOOGLE_API_KEY" },
  { label: "Mistral", description: "MISTRAL_API_KEY" },
];

export async function storedKeys(secrets: vscode.SecretStorage): Promise<Record<string, string>> {
  const keys: Record<string, string> = {};
  for (const { description: variable } of VENDORS) {
    const key = await secrets.get(variable);
    if (key) {
      keys[variable] = key;
    }
  }
  return keys;
}

export async function setKey(secrets: vscode.SecretStorage): Promise<void> {
  const title = "Set API Key";
  const vendor = await vscode.window.showQuickPick(VENDORS, { title, placeHolder: "Whose key is it?" });
  if (!vendor) {
    return;
  }
  const key = await vscode.window.showInputBox({
    title,
    prompt: `Your ${vendor.label} key is kept in VS Code's secret storage, and given only to review-lsp.`,
    password: true,
    ignoreFocusOut: true,
    validateInput: (text) => (/^[!-~]*$/.test(text.trim()) ? undefined : "A key has no spaces or accents."),
  });
  if (key?.trim()) {
    await secrets.store(vendor.description, key.trim());
    tell("info", `Your ${vendor.label} key is saved.`, {
      "Run AI review": ["aiReview.run"],
      "Check Setup": ["aiReview.doctor"],
    });
  }
}

export async function removeKey(secrets: vscode.SecretStorage): Promise<void> {
  const keys = await storedKeys(secrets);
  const stored = VENDORS.filter(({ description }) => description in keys);
  if (!stored.length) {
    tell("info", "No API key is kept in secret storage.");
    return;
  }
  const vendor = await vscode.window.showQuickPick(stored, { title: "Remove API Key", placeHolder: "Which key?" });
  if (vendor) {
    await secrets.delete(vendor.description);
    tell("info", `Your ${vendor.label} key is removed.`);
  }
}

/** Choosing what to review, and how. Each returns undefined if the user backs out. */

import * as vscode from "vscode";
import type { RunOptions } from "./protocol";
import { activeFile } from "./reviews";
import { choicesOf } from "./settings";
import { plain } from "./text";

interface ScopeItem extends vscode.QuickPickItem {
  options: RunOptions;
  /** What has to be typed as well. */
  asks?: { name: "base" | "commit" | "pr"; prompt: string; value?: string };
}

const NUMBER = { name: "pr", prompt: "The number or URL of the pull or merge request" } as const;
const REQUESTS: ScopeItem[] = [
  { label: "$(git-pull-request) Pull request…", description: "from those that are open", options: { scope: "pr" } },
  { label: "$(git-pull-request) Pull request by number or URL…", options: { scope: "pr" }, asks: NUMBER },
  {
    label: "$(diff) Pull request, diff only…",
    description: "no checkout, so no other context",
    options: { scope: "pr", noLocal: true },
    asks: NUMBER,
  },
];

function scopes(): ScopeItem[] {
  const file = activeFile();
  const current = (uri: vscode.Uri): ScopeItem => ({
    label: "$(file) Current file",
    description: plain(vscode.workspace.asRelativePath(uri)),
    options: { scope: "file", uri: uri.toString() },
  });
  return [
    { label: "$(edit) Working tree", description: "staged, unstaged and untracked", options: { scope: "worktree" } },
    { label: "$(diff-added) Staged changes", options: { scope: "staged" } },
    ...(file ? [current(file)] : []),
    { label: "$(git-branch) Branch", description: "since its base, with uncommitted work", options: { scope: "base" } },
    {
      label: "$(git-compare) Branch against…",
      description: "a base that you name",
      options: { scope: "base" },
      asks: { name: "base", prompt: "The branch, tag or commit to compare with" },
    },
    { label: "$(repo-push) Unpushed commits", options: { scope: "unpushed" } },
    {
      label: "$(git-commit) Commit…",
      options: { scope: "commit" },
      asks: { name: "commit", prompt: "The commit to review: a hash, a tag or HEAD~2", value: "HEAD" },
    },
    ...REQUESTS,
  ];
}

interface Picked {
  label: string;
  options: RunOptions;
}

async function pickAmong(items: ScopeItem[], placeHolder: string): Promise<Picked | undefined> {
  const item = await vscode.window.showQuickPick(items, { title: "AI Review", placeHolder });
  if (!item?.asks) {
    return item;
  }
  const { name, prompt, value } = item.asks;
  const typed = (await vscode.window.showInputBox({ title: "AI Review", prompt, value, ignoreFocusOut: true }))?.trim();
  return typed
    ? { label: item.label.replace("…", `: ${plain(typed)}`), options: { ...item.options, [name]: typed } }
    : undefined;
}

export function pickScope(): Promise<Picked | undefined> {
  return pickAmong(scopes(), "What should be reviewed?");
}

export function pickRequest(): Promise<Picked | undefined> {
  return pickAmong(REQUESTS, "Which pull or merge request?");
}

const AS_SET = "as in your settings";

async function pickSetting(name: string, present: string | undefined): Promise<string | undefined> {
  const items = [{ label: "default", description: AS_SET }, ...choicesOf(name)];
  const item = await vscode.window.showQuickPick(items, { title: "AI Review", placeHolder: `Which ${name}?` });
  return !item ? present : item === items[0] ? undefined : item.label;
}

async function typeText(prompt: string, value: string | undefined): Promise<string | undefined> {
  return (
    (await vscode.window.showInputBox({ title: "AI Review", prompt, value, ignoreFocusOut: true }))?.trim() ?? value
  );
}

/** One list of the options with their values, to which each change returns. They hold for one review. */
export async function pickOptions(presentScope = "working tree"): Promise<RunOptions | undefined> {
  const options: RunOptions = {};
  let scope: Picked | undefined;
  const row = (label: string, value: string | undefined, change: () => unknown) => ({
    label,
    description: value?.length ? value : AS_SET,
    change,
  });
  for (;;) {
    const { provider, model, depth, focus, fresh } = options;
    const items: (vscode.QuickPickItem & { change?: () => unknown })[] = [
      { label: "$(play) Start the review" },
      { label: "", kind: vscode.QuickPickItemKind.Separator },
      row("Scope", scope?.label ?? plain(presentScope), async () => (scope = (await pickScope()) ?? scope)),
      row("Provider", provider, async () => (options.provider = await pickSetting("provider", provider))),
      row("Model", model, async () => (options.model = await typeText("The model for this review", model))),
      row("Depth", depth, async () => (options.depth = await pickSetting("depth", depth))),
      row("Focus", focus?.length ? plain(focus) : "none", async () => {
        options.focus = await typeText("What you meant the change to do, or want checked", focus);
      }),
      row("Earlier work", fresh ? "start afresh" : "reuse it", () => (options.fresh = !fresh)),
    ];
    const placeHolder = "Change an option, or press Enter to start";
    const item = await vscode.window.showQuickPick(items, { title: "AI Review", placeHolder });
    if (!item?.change) {
      return item && { ...options, ...scope?.options };
    }
    await item.change();
  }
}

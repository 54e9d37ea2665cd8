/** What the server adds to LSP. See docs/protocol.md. */

import { NotificationType, type Range, RequestType } from "vscode-languageclient/node";

export const PROTOCOL = 1;

export interface Finding {
  id: string;
  uri: string;
  range: Range;
  file: string;
  line: number;
  severity: "important" | "nit" | "pre_existing";
  priority: number;
  title: string;
  verification: string;
  stale: boolean;
  hasFix: boolean;
}

export interface Status {
  root: string;
  state: "idle" | "running" | "complete" | "partial" | "failed" | "cancelled";
  stage: string | null;
  message: string;
  counts: string;
  changes: string;
  details: string;
  notes: string[];
  scope: string;
  needsProvider: boolean;
  isCheckout: boolean;
  hidden: boolean;
  verdict: { correctness: "correct" | "incorrect" | "unknown"; explanation: string };
  usage: { calls: number; cost_usd: number | null } | null;
  findings: Finding[];
  dismissed: { id: string; file: string; title: string; reason: string }[];
  files: { path: string; status: "skipped" | "failed"; reason: string }[];
}

export interface RunOptions {
  uri?: string;
  scope?: "worktree" | "staged" | "base" | "unpushed" | "commit" | "pr" | "file";
  base?: string;
  commit?: string;
  pr?: string;
  noLocal?: boolean;
  provider?: string;
  model?: string;
  depth?: string;
  focus?: string;
  fresh?: boolean;
}

export const StatusChanged = new NotificationType<Status>("review-lsp/status");
export const Closed = new NotificationType<{ root: string }>("review-lsp/closed");
export const Logged = new NotificationType<{ root: string; line: string }>("review-lsp/log");
export const Clipboard = new NotificationType<{ text: string; message: string }>("review-lsp/clipboard");
export const Input = new RequestType<{ prompt: string }, string | null, void>("review-lsp/input");

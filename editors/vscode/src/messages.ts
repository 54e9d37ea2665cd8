/** What the server sends unasked: statuses, log lines, messages and questions. */

import * as vscode from "vscode";
import {
  ExecuteCommandRequest,
  type LanguageClient,
  type MessageActionItem,
  MessageType,
  ShowMessageNotification,
  type ShowMessageParams,
  ShowMessageRequest,
  type ShowMessageRequestParams,
} from "vscode-languageclient/node";
import { Clipboard, Closed, Input, Logged, type Status, StatusChanged } from "./protocol";
import type { Reviews } from "./reviews";
import { type Buttons, plain, tell } from "./text";

// What fits in a notification.
const MOST_BUTTONS = 3;
const MOST_BUTTON_CHARACTERS = 48;
const FLASH_MILLISECONDS = 4000;

export function listen(client: LanguageClient, reviews: Reviews, log: vscode.LogOutputChannel): void {
  client.onNotification(StatusChanged, (status) => reviews.set(status));
  client.onNotification(Closed, ({ root }) => reviews.forget(root));
  client.onNotification(Logged, ({ line }) => log.info(line));
  client.onNotification(Clipboard, async ({ text, message }) => {
    await vscode.env.clipboard.writeText(text);
    vscode.window.setStatusBarMessage(`$(check) ${plain(message)}`, FLASH_MILLISECONDS);
  });
  client.onRequest(Input, async ({ prompt }) => {
    return (await vscode.window.showInputBox({ prompt: plain(prompt), ignoreFocusOut: true })) ?? null;
  });
  client.onRequest(ShowMessageRequest.type, async (params) => (await choose(params)) ?? null);
  client.onNotification(ShowMessageNotification.type, (params) => announce(client, params));
}

function choose({ message, actions = [] }: ShowMessageRequestParams): Thenable<MessageActionItem | undefined> {
  const width = actions.reduce((sum, { title }) => sum + title.length, 0);
  if (actions.length <= MOST_BUTTONS && width <= MOST_BUTTON_CHARACTERS) {
    return vscode.window.showInformationMessage(plain(message), ...actions);
  }
  const items = actions.map((action) => ({ label: plain(action.title), action }));
  return vscode.window
    .showQuickPick(items, { title: "AI Review", placeHolder: message, ignoreFocusOut: true })
    .then((item) => item?.action);
}

/** A message that tells how a review ended gets buttons for the next step. */
async function announce(client: LanguageClient, { type, message }: ShowMessageParams): Promise<void> {
  // The message comes ahead of the status that it belongs to.
  const statuses = (await client
    .sendRequest(ExecuteCommandRequest.type, { command: "review-lsp.status" })
    .catch(() => null)) as Status[] | null;
  const status = statuses?.find((each) => !each.hidden && message.includes(plain(each.message)));
  const level = type === MessageType.Error ? "error" : type === MessageType.Warning ? "warning" : "info";
  tell(level, message, status && nextSteps(status));
  if (status?.needsProvider) {
    await vscode.commands.executeCommand("aiReview.doctor", vscode.Uri.parse(status.root));
  }
}

function nextSteps(status: Status): Buttons {
  const root = vscode.Uri.parse(status.root);
  const buttons: Buttons = status.findings.length ? { "Show Findings": ["aiReview.findings.focus"] } : {};
  if (status.needsProvider) {
    return { "Set API Key": ["aiReview.setKey"], "Open Settings": ["aiReview.openSettings"], ...buttons };
  }
  if (status.state === "failed" || status.state === "partial") {
    return { "Show Log": ["aiReview.showLog"], "Check Setup": ["aiReview.doctor", root] };
  }
  return status.isCheckout ? { ...buttons, "Open in New Window": ["aiReview.openCheckout", root] } : buttons;
}

/** What the server sends unasked: statuses, log lines, messages and questions. */

import * as vscode from "vscode";
import {
  type LanguageClient,
  type MessageActionItem,
  MessageType,
  ShowMessageNotification,
  type ShowMessageParams,
  ShowMessageRequest,
  type ShowMessageRequestParams,
} from "vscode-languageclient/node";
import { contains } from "./programs";
import { Clipboard, Closed, Input, Logged, type Status, StatusChanged } from "./protocol";
import type { Reviews } from "./reviews";
import { type Buttons, plain, SHOW_LOG, tell } from "./text";

// What fits in a notification.
const MOST_BUTTONS = 3;
const MOST_BUTTON_CHARACTERS = 48;
// A notification with no button is cut to one line.
const MOST_LINE_CHARACTERS = 55;
const FLASH_MILLISECONDS = 4000;

export function listen(client: LanguageClient, reviews: Reviews, log: vscode.LogOutputChannel): void {
  client.onNotification(StatusChanged, (status) => reviews.set(status));
  client.onNotification(Closed, async ({ root }) => {
    const wasCheckout = reviews.shown.some((status) => status.root === root && status.isCheckout);
    reviews.forget(root);
    if (wasCheckout) {
      await closeTabsIn(vscode.Uri.parse(root).fsPath);
    }
  });
  client.onNotification(Logged, ({ line }) => log.info(line));
  client.onNotification(Clipboard, async ({ text, message }) => {
    await vscode.env.clipboard.writeText(text);
    vscode.window.setStatusBarMessage(`$(check) ${plain(message)}`, FLASH_MILLISECONDS);
  });
  client.onRequest(Input, async ({ prompt }) => {
    return (await vscode.window.showInputBox({ prompt: plain(prompt), ignoreFocusOut: true })) ?? null;
  });
  client.onRequest(ShowMessageRequest.type, async (params) => (await choose(params)) ?? null);
  client.onNotification(ShowMessageNotification.type, (params) => announce(reviews, params));
}

/** Their files are gone. One with unsaved edits stays, so that nothing typed is lost. */
function closeTabsIn(folder: string): Thenable<boolean> {
  const tabs = vscode.window.tabGroups.all
    .flatMap((group) => group.tabs)
    .filter(
      ({ input, isDirty }) => !isDirty && input instanceof vscode.TabInputText && contains(folder, input.uri.fsPath),
    );
  return vscode.window.tabGroups.close(tabs, true);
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
async function announce(reviews: Reviews, { type, message }: ShowMessageParams): Promise<void> {
  const status = reviews.shown.find((each) => message.includes(plain(each.message)));
  const level = type === MessageType.Error ? "error" : type === MessageType.Warning ? "warning" : "info";
  const buttons = status ? nextSteps(status) : {};
  const isCut = !Object.keys(buttons).length && message.length > MOST_LINE_CHARACTERS;
  tell(level, message, isCut ? SHOW_LOG : buttons);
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
    return { ...SHOW_LOG, "Check Setup": ["aiReview.doctor", root] };
  }
  return status.isCheckout ? { ...buttons, "Open in New Window": ["aiReview.openCheckout", root] } : buttons;
}

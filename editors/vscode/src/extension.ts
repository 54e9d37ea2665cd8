/** A thin client of review-lsp: it finds the server, passes on commands and draws the status. */

import * as vscode from "vscode";
import { registerCommands } from "./commands";
import { listen } from "./messages";
import { Reviews } from "./reviews";
import { Server } from "./server";
import { SECTION } from "./settings";
import { createStatusBar } from "./statusBar";
import { createView } from "./view";

let active: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("AI Review", { log: true });
  const reviews = new Reviews();
  const server = new Server(context, log, reviews, (client) => listen(client, reviews, log));
  context.subscriptions.push(
    log,
    createView(server, reviews),
    createStatusBar(server, reviews),
    registerCommands(context, server, reviews, log),
    context.secrets.onDidChange(() => server.restartWhenIdle()),
    vscode.workspace.onDidGrantWorkspaceTrust(() => server.followWorkspace()),
    vscode.workspace.onDidChangeWorkspaceFolders(() => server.followWorkspace()),
    vscode.workspace.onDidOpenTextDocument(async ({ uri }) => {
      if (uri.scheme === "file" && !vscode.workspace.workspaceFolders?.length) {
        await server.followWorkspace();
      }
    }),
    vscode.workspace.onDidChangeConfiguration(async (event) => {
      if (event.affectsConfiguration(`${SECTION}.serverPath`)) {
        server.restartWhenIdle();
      }
      if (event.affectsConfiguration(SECTION)) {
        await server.sendSettings();
      }
    }),
  );
  active = server;
  void server.followWorkspace();
}

export function deactivate(): Promise<void> | undefined {
  return active?.stop();
}

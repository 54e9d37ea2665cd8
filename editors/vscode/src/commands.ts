/** The `aiReview.*` commands. Each works out what is meant, and leaves the rest to the server. */

import * as vscode from "vscode";
import { removeKey, setKey } from "./keys";
import { pickOptions, pickRequest, pickScope } from "./pickers";
import type { RunOptions } from "./protocol";
import { Reports } from "./reports";
import { activeFile, type Reviews } from "./reviews";
import { Row } from "./rows";
import type { Server } from "./server";
import { SECTION } from "./settings";
import { tell } from "./text";

/** `from` is a row of our view, a repository of Source Control, a URI, or nothing. */
type Handler = (from?: unknown) => unknown;

function namedRepository(from: unknown): string | undefined {
  if (from instanceof Row) {
    return from.root;
  }
  const uri = from instanceof Object && "rootUri" in from ? from.rootUri : from;
  return uri instanceof vscode.Uri ? uri.toString() : undefined;
}

export function registerCommands(
  context: vscode.ExtensionContext,
  server: Server,
  reviews: Reviews,
  log: vscode.LogOutputChannel,
): vscode.Disposable {
  const reports = new Reports();

  /** With no `uri`, the server takes the only repository, or the last used, or asks. */
  const repository = (from: unknown) => ({ uri: namedRepository(from) ?? reviews.active?.root });
  const checkout = (from: unknown) => namedRepository(from) ?? reviews.checkout?.root;

  const run = (from: unknown, options: RunOptions | undefined) =>
    options && server.execute("run", { ...repository(from), ...options });

  const onRepository =
    (command: string, more: object = {}): Handler =>
    (from) =>
      server.execute(command, { ...repository(from), ...more });

  /** The row's finding, or else the one at the cursor. */
  const onFinding =
    (command: string, more: object = {}): Handler =>
    async (...given) => {
      const [from] = given;
      const [uri, cursor] = [activeFile(), vscode.window.activeTextEditor?.selection.active];
      if (from instanceof Row) {
        await server.execute(command, { uri: from.root, id: from.findingId, ...more });
      } else if (given.length > 0 && !from) {
        // A row that is clicked during a redraw arrives as undefined, and the cursor may be on another finding.
        tell("info", "The list was being redrawn. Try again.");
      } else if (uri && cursor) {
        await server.execute(command, { uri: uri.toString(), line: cursor.line + 1, ...more });
      } else {
        tell("info", "Put the cursor on a finding first.");
      }
    };

  async function report(name: string, command: string, argument: object): Promise<void> {
    if (!(await server.isAvailable())) {
      return;
    }
    const progress = { location: vscode.ProgressLocation.Window, title: "AI review" };
    const answer = await vscode.window.withProgress(progress, () =>
      server.execute<{ text: string }>(command, argument),
    );
    if (answer) {
      await reports.show(name, answer.text);
    }
  }

  const groupBy = (grouping: string) =>
    vscode.workspace.getConfiguration(SECTION).update("groupBy", grouping, vscode.ConfigurationTarget.Global);

  const handlers: Record<string, Handler> = {
    run: (from) => run(from, {}),
    // The same under another icon: a triangle would not say what it runs there.
    runFromSourceControl: (from) => run(from, {}),
    runFresh: (from) => run(from, { fresh: true }),
    runFile: () => server.execute("run", { scope: "file", uri: activeFile()?.toString() }),
    runRequest: async (from) => run(from, (await pickRequest())?.options),
    pickScope: async (from) => run(from, (await pickScope())?.options),
    runWithOptions: async (from) => run(from, await pickOptions(reviews.foremost?.scope)),
    cancel: () => server.execute("cancel"),
    clear: onRepository("clear"),

    fix: onFinding("fix"),
    ask: onFinding("ask"),
    copy: onFinding("copy"),
    copyPrompt: onFinding("copy", { format: "prompt" }),
    copyAll: onRepository("copy"),
    copyAllPrompt: onRepository("copy", { format: "prompt" }),
    dismiss: onFinding("dismiss"),
    dismissWithReason: onFinding("dismiss", { askReason: true }),
    restore: (from) =>
      server.execute("dismiss", {
        ...repository(from),
        undo: true,
        id: from instanceof Row ? from.findingId : undefined,
      }),

    openCheckout: async (from) => {
      const root = checkout(from);
      if (root) {
        const options = { forceNewWindow: true, noRecentEntry: true };
        await vscode.commands.executeCommand("vscode.openFolder", vscode.Uri.parse(root), options);
      } else {
        tell("info", "No pull request is open here.");
      }
    },
    leave: (from) => server.execute("leave", { uri: checkout(from) }),

    groupByFile: () => groupBy("file"),
    groupBySeverity: () => groupBy("severity"),
    showLog: () => log.show(true),
    showPrompts: (from) => report("Prompts", "log", repository(from)),
    doctor: (from) => report("Setup", "doctor", repository(from)),
    testConnection: (from) => report("Setup", "doctor", { ...repository(from), test: true }),

    setKey: () => setKey(context.secrets),
    removeKey: () => removeKey(context.secrets),
    openSettings: (name) =>
      vscode.commands.executeCommand(
        "workbench.action.openSettings",
        typeof name === "string" ? `${SECTION}.${name}` : `@ext:${context.extension.id}`,
      ),
    install: () => server.install(),
    restart: () => server.restart(),
  };
  return vscode.Disposable.from(
    reports,
    ...Object.entries(handlers).map(([name, handler]) => vscode.commands.registerCommand(`aiReview.${name}`, handler)),
  );
}

/** The findings view, and the context keys that its buttons depend on. */

import * as vscode from "vscode";
import type { Status } from "./protocol";
import type { Reviews } from "./reviews";
import { repositoryRow, type Row, rowsOf } from "./rows";
import type { Server } from "./server";
import { chosen, SECTION } from "./settings";
import { plain } from "./text";

export function createView(server: Server, reviews: Reviews): vscode.Disposable {
  const changed = new vscode.EventEmitter<void>();
  const view = vscode.window.createTreeView<Row>("aiReview.findings", {
    treeDataProvider: {
      onDidChangeTreeData: changed.event,
      getTreeItem: (row) => row,
      getChildren: (row) => row?.children ?? topRows(reviews.shown),
    },
  });

  function draw(): void {
    const { shown } = reviews;
    const count = shown.reduce((sum, status) => sum + status.findings.length, 0);
    view.badge = count ? { value: count, tooltip: `${count} ${count === 1 ? "finding" : "findings"}` } : undefined;
    view.message = plain(shown.flatMap(caution).join("\n")) || undefined;
    const keys = {
      server: server.state,
      running: reviews.running !== undefined,
      hasFindings: count > 0,
      hasCheckout: reviews.checkout !== undefined,
    };
    for (const [key, value] of Object.entries(keys)) {
      void vscode.commands.executeCommand("setContext", `aiReview.${key}`, value);
    }
    changed.fire();
  }

  return vscode.Disposable.from(
    view,
    changed,
    server.onDidChange(draw),
    reviews.onDidChange(draw),
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (event.affectsConfiguration(`${SECTION}.groupBy`)) {
        draw();
      }
    }),
  );
}

function topRows(shown: Status[]): Row[] {
  const grouping = chosen("groupBy") === "file" ? "file" : "severity";
  const named = shown.length > 1 || (vscode.workspace.workspaceFolders?.length ?? 0) > 1;
  return shown.flatMap((status) => (named ? repositoryRow(status, grouping) : rowsOf(status, grouping)));
}

/** What must be read whole, which a row cannot show because it does not wrap. */
function caution({ state, message, verdict }: Status): string[] {
  if (state === "failed" || state === "partial") {
    return [message];
  }
  return state === "complete" && verdict.correctness === "unknown" ? [verdict.explanation] : [];
}

/** The status bar item: the stage while running, then the counts and the cost, or the failure. */

import * as vscode from "vscode";
import type { Status } from "./protocol";
import type { Reviews } from "./reviews";
import type { Server } from "./server";
import { plain } from "./text";

interface Look {
  icon: string;
  text?: string;
  tooltip: string;
  command?: string;
  background?: "error" | "warning";
}

export function createStatusBar(server: Server, reviews: Reviews): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Left);
  item.name = "AI Review";

  function draw(): void {
    const look = serverLook(server) ?? reviewLook(reviews.foremost);
    const label = look.text ? `AI review: ${plain(look.text)}` : "AI review";
    item.text = `$(${look.icon}) ${label}`;
    item.accessibilityInformation = { label, role: "button" };
    item.tooltip = look.tooltip;
    // A stray click must not spend money, so none starts a review.
    item.command = look.command ?? "aiReview.findings.focus";
    item.backgroundColor = look.background && new vscode.ThemeColor(`statusBarItem.${look.background}Background`);
  }

  draw();
  item.show();
  return vscode.Disposable.from(
    item,
    server.onDidChange(draw),
    reviews.onDidChange(draw),
    vscode.window.onDidChangeActiveTextEditor(draw),
  );
}

function serverLook({ state, problem }: Server): Look | undefined {
  switch (state) {
    case "untrusted":
      return { icon: "shield", tooltip: "AI review runs only in a workspace that you trust." };
    case "missing":
      return { icon: "cloud-download", text: "no server", tooltip: "Click to install the server, review-lsp." };
    case "installing":
      return { icon: "loading~spin", text: "installing", tooltip: "Click for the log.", command: "aiReview.showLog" };
    case "failed":
      return { icon: "error", text: "server stopped", tooltip: problem, background: "error" };
    default:
      return undefined;
  }
}

function reviewLook(status: Status | undefined): Look {
  if (!status || status.state === "idle") {
    return { icon: "code-review", tooltip: "Open the AI Review view." };
  }
  const { message, changes, details, counts, verdict } = status;
  const tooltip = [message, changes, ...status.notes, details].filter(Boolean).join("\n");
  const told = (...parts: string[]) => [...parts, cost(status), otherScope(status)].filter(Boolean).join(" · ");
  switch (status.state) {
    case "running":
      return {
        icon: "loading~spin",
        text: status.stage ?? "",
        tooltip: "Click to see the findings so far, or to cancel.",
      };
    case "failed":
      return { icon: "error", text: "failed", tooltip, background: "error" };
    case "cancelled":
      return { icon: "circle-slash", text: told("cancelled", counts), tooltip };
    case "partial": {
      const text = told(status.needsProvider ? "no model" : "incomplete", counts);
      return { icon: "warning", text, tooltip, background: "warning" };
    }
    case "complete": {
      const isCorrect = verdict.correctness === "correct";
      return {
        icon: isCorrect ? "pass" : "code-review",
        text: told(counts || (isCorrect ? "no findings" : "no verdict")),
        tooltip,
      };
    }
  }
}

function cost({ usage }: Status): string {
  const dollars = usage?.calls ? usage.cost_usd : null;
  return dollars === null ? "" : `$${dollars.toFixed(dollars > 0 && dollars < 0.1 ? 3 : 2)}`;
}

/** That of the run which the counts are from, unless it is the usual one. */
function otherScope({ details }: Status): string {
  const [scope = ""] = details.split(" · ");
  return scope === "working tree" ? "" : scope;
}

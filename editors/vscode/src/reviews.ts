/** The server's latest word on each repository. */

import { isDeepStrictEqual } from "node:util";
import * as vscode from "vscode";
import { contains } from "./programs";
import type { Status } from "./protocol";

export function activeFile(): vscode.Uri | undefined {
  const uri = vscode.window.activeTextEditor?.document.uri;
  return uri?.scheme === "file" ? uri : undefined;
}

export class Reviews {
  private readonly byRoot = new Map<string, Status>();
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;

  set(status: Status): void {
    // A redraw loses the clicks that fall into it.
    if (!isDeepStrictEqual(status, this.byRoot.get(status.root))) {
      this.byRoot.set(status.root, status);
      this.changed.fire();
    }
  }

  forget(root: string): void {
    this.byRoot.delete(root);
    this.changed.fire();
  }

  forgetAll(): void {
    this.byRoot.clear();
    this.changed.fire();
  }

  /** Those with something to show. */
  get shown(): Status[] {
    return [...this.byRoot.values()].filter(
      (status) => !status.hidden && (status.state !== "idle" || status.isCheckout || status.dismissed.length > 0),
    );
  }

  get running(): Status | undefined {
    return this.shown.find((status) => status.state === "running");
  }

  get checkout(): Status | undefined {
    return [this.active, ...this.shown].find((status) => status?.isCheckout);
  }

  /** The innermost repository around the file that is being edited. */
  get active(): Status | undefined {
    const file = activeFile()?.fsPath;
    const holds = (uri: string) => file !== undefined && contains(vscode.Uri.parse(uri).fsPath, file);
    return [...this.byRoot.values()]
      .filter((status) => holds(status.root) || status.findings.some((finding) => holds(finding.uri)))
      .sort((a, b) => b.root.length - a.root.length)[0];
  }

  /** The one that the status bar tells of. */
  get foremost(): Status | undefined {
    const { active, shown } = this;
    return this.running ?? (active && !active.hidden ? active : (this.checkout ?? shown[0]));
  }
}

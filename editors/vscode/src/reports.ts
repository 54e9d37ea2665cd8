/** Read-only plain text from the server, in an editor. */

import * as vscode from "vscode";

const SCHEME = "ai-review";

export class Reports implements vscode.Disposable {
  private readonly texts = new Map<string, string>();
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  private readonly registration = vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
    onDidChange: this.changed.event,
    provideTextDocumentContent: (uri) => this.texts.get(uri.path),
  });

  async show(name: string, text: string): Promise<void> {
    // The manifest gives this extension a language that wraps long lines.
    const uri = vscode.Uri.from({ scheme: SCHEME, path: `/${name}.ai-review` });
    this.texts.set(uri.path, text);
    this.changed.fire(uri);
    await vscode.window.showTextDocument(uri, { preview: false });
  }

  dispose(): void {
    this.registration.dispose();
    this.changed.dispose();
  }
}

import * as vscode from "vscode";

/** VS Code follows `[label](command:…)` in messages, and draws `$(icon)` in labels. */
export function plain(text: string): string {
  return text.replaceAll("](", "] (").replaceAll("$(", "$ (");
}

export function causeOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Buttons by their labels. Each is a command and its arguments. */
export type Buttons = Record<string, [command: string, ...args: unknown[]]>;

export const SHOW_LOG: Buttons = { "Show Log": ["aiReview.showLog"] };

const SHOW = {
  info: vscode.window.showInformationMessage,
  warning: vscode.window.showWarningMessage,
  error: vscode.window.showErrorMessage,
};

/** Returns at once, since a notification may never be answered. */
export function tell(level: keyof typeof SHOW, text: string, buttons: Buttons = {}): void {
  void SHOW[level](plain(text), ...Object.keys(buttons)).then((label) => {
    const command = label && buttons[label];
    return command && vscode.commands.executeCommand(...command);
  });
}

/** The extension's own copy of the server, made from the wheel that it carries. */

import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import * as path from "node:path";
import { createInterface } from "node:readline";
import * as vscode from "vscode";
import { executableName, findOnPath, isExecutable, privateFolder, safeEnvironment, WINDOWS } from "./programs";

const PYTHONS = ["python3", "python", "python3.14", "python3.13", "python3.12", "python3.11", "py"];
const VERSION_TEST = "import sys; sys.exit(sys.version_info < (3, 11))";

export class Installation {
  private readonly folder: string;
  /** Written last, so that an install that broke off counts as none. */
  private readonly receipt: string;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
  ) {
    this.folder = path.join(context.globalStorageUri.fsPath, "server");
    this.receipt = path.join(this.folder, "wheel.sha256");
  }

  /** It came with another release of the extension. */
  get isOutdated(): boolean {
    return fs.existsSync(this.receipt) && fs.readFileSync(this.receipt, "utf8") !== this.wheelHash();
  }

  get executable(): string | undefined {
    const file = this.program("review-lsp");
    return fs.existsSync(this.receipt) && !this.isOutdated && isExecutable(file) ? file : undefined;
  }

  /** Returns false if the user cancelled it. */
  async install(): Promise<boolean> {
    const options = {
      location: vscode.ProgressLocation.Notification,
      title: "Installing review-lsp",
      cancellable: true,
    };
    return vscode.window.withProgress(options, async (progress, token) => {
      const stop = new AbortController();
      token.onCancellationRequested(() => stop.abort());
      try {
        await this.remove();
        await this.create(stop.signal, (message) => progress.report({ message }));
        fs.writeFileSync(this.receipt, this.wheelHash());
        return true;
      } catch (error) {
        await this.remove();
        if (stop.signal.aborted) {
          return false;
        }
        throw error;
      }
    });
  }

  private async create(signal: AbortSignal, report: (step: string) => void): Promise<void> {
    const [uv, python] = [findOnPath("uv"), this.program("python")];
    report("making a Python environment");
    await (uv
      ? this.run(uv, ["venv", "--no-project", "--python", ">=3.11", this.folder], signal)
      : this.run(await this.findPython(signal), ["-I", "-m", "venv", this.folder], signal));
    report("downloading its dependencies");
    await (uv
      ? this.run(uv, ["pip", "install", "--compile-bytecode", "--python", python, this.wheel()], signal)
      : this.run(python, ["-I", "-m", "pip", "install", "--no-input", this.wheel()], signal));
  }

  private async findPython(signal: AbortSignal): Promise<string> {
    for (const python of PYTHONS.flatMap((name) => findOnPath(name) ?? [])) {
      try {
        await this.run(python, ["-I", "-c", VERSION_TEST], signal);
        return python;
      } catch {
        signal.throwIfAborted();
      }
    }
    throw new Error("It needs uv, or Python 3.11 or later, on PATH. Install either, and restart VS Code.");
  }

  private run(program: string, args: string[], signal: AbortSignal): Promise<void> {
    this.log.info([program, ...args].join(" "));
    const child = spawn(program, args, {
      cwd: privateFolder(this.context),
      env: safeEnvironment(),
      stdio: ["ignore", "pipe", "pipe"],
      windowsHide: true,
      signal,
    });
    const lines: string[] = [];
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => {
        this.log.info(line);
        lines.push(line.trim());
      });
    }
    return new Promise((resolve, reject) => {
      child.on("error", (error) => lines.push(error.message));
      child.on("close", (status) => {
        if (status === 0) {
          resolve();
        } else {
          const cause = lines.find((line) => /^(error|×)/i.test(line)) ?? lines.findLast(Boolean) ?? "";
          reject(new Error(`${path.basename(program)} failed. ${cause}`));
        }
      });
    });
  }

  private remove(): Promise<void> {
    return fs.promises.rm(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }

  private program(name: string): string {
    return path.join(this.folder, WINDOWS ? "Scripts" : "bin", executableName(name));
  }

  private wheel(): string {
    const folder = this.context.asAbsolutePath("dist");
    const name = fs.readdirSync(folder).find((each) => each.endsWith(".whl"));
    if (!name) {
      throw new Error("This build of the extension carries no wheel. Build it with `npm run package`.");
    }
    return path.join(folder, name);
  }

  private wheelHash(): string {
    return createHash("sha256").update(fs.readFileSync(this.wheel())).digest("hex");
  }
}

/** The server's life: finding, starting, restarting and speaking to it. */

import * as vscode from "vscode";
import {
  CloseAction,
  DidChangeConfigurationNotification,
  ErrorAction,
  ExecuteCommandRequest,
  type InitializeParams,
  LanguageClient,
} from "vscode-languageclient/node";
import { Installation } from "./installation";
import { storedKeys } from "./keys";
import {
  findNamed,
  findOnPath,
  isInWorkspace,
  openFolders,
  privateFolder,
  safeEnvironment,
  searchedFolders,
} from "./programs";
import { PROTOCOL } from "./protocol";
import type { Reviews } from "./reviews";
import { chosen, SECTION, serverSettings } from "./settings";
import { type Buttons, causeOf, SHOW_LOG, tell } from "./text";

export type ServerState = "idle" | "untrusted" | "missing" | "installing" | "starting" | "ready" | "failed";

const START_MILLISECONDS = 60_000;
// The server takes up to three seconds to stop its agents, and then removes its checkouts.
const STOP_MILLISECONDS = 5000;
const MOST_CRASHES = 3;
const SET_PATH: Buttons = { "Set Path": ["aiReview.openSettings", "serverPath"] };

class Client extends LanguageClient {
  protected override fillInitializeParams(params: InitializeParams): void {
    super.fillInitializeParams(params);
    // It would repeat our own status bar item.
    delete params.capabilities.window?.workDoneProgress;
  }

  /** To the log only: we tell the user once, with the remedy. */
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

export class Server {
  state: ServerState = "idle";
  /** Why it is in the state `failed`. */
  problem = "";
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  private readonly installation: Installation;
  private client: Client | undefined;
  private queue: Promise<unknown> = Promise.resolve();
  private restartIsDue = false;
  private crashes = 0;
  /** The executable, and the folders that it takes code from. */
  private launched: string[] = [];

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
    private readonly reviews: Reviews,
    private readonly listen: (client: LanguageClient) => void,
  ) {
    this.installation = new Installation(context, log);
    reviews.onDidChange(() => void this.restartIfDue());
  }

  /** Starts the server if need be. Where that cannot be done, offers the user the remedy. */
  async isAvailable(): Promise<boolean> {
    await this.start();
    return this.client !== undefined || this.offerRemedy();
  }

  async execute<T>(command: string, argument: object = {}): Promise<T | undefined> {
    if (!(await this.isAvailable())) {
      return undefined;
    }
    const params = { command: `review-lsp.${command}`, arguments: [argument] };
    return ((await this.client?.sendRequest(ExecuteCommandRequest.type, params)) ?? undefined) as T | undefined;
  }

  /**
   * Starts the server once something is open, so that stored findings appear, but interrupts nobody. Restarts one
   * whose executable or search paths have since become part of the workspace.
   */
  followWorkspace(): Promise<void> {
    return this.inTurn(async () => {
      if (this.client) {
        if (this.launched.some(isInWorkspace)) {
          this.restartWhenIdle();
        }
      } else if (vscode.workspace.isTrusted && !openFolders().length) {
        this.enter("idle");
      } else if (this.state !== "failed") {
        await this.launch();
      }
    });
  }

  private start(): Promise<void> {
    return this.inTurn(() => this.launch());
  }

  stop(): Promise<void> {
    return this.inTurn(() => this.end());
  }

  async restart(): Promise<void> {
    this.crashes = 0;
    await this.stop();
    await this.isAvailable();
  }

  /** For a new key or executable. A review that is being paid for finishes first. */
  restartWhenIdle(): void {
    this.restartIsDue = true;
    void this.restartIfDue();
  }

  async sendSettings(): Promise<void> {
    await this.inTurn(async () => {
      const settings = { "review-lsp": serverSettings() };
      await this.client?.sendNotification(DidChangeConfigurationNotification.type, { settings });
    });
  }

  /** Returns whether a server runs afterwards. */
  async install(): Promise<boolean> {
    if (!vscode.workspace.isTrusted) {
      return this.offerRemedy();
    }
    if (this.state !== "installing") {
      this.enter("installing");
      void this.inTurn(async () => {
        await this.end();
        try {
          if (await this.installation.install()) {
            const overridden = chosen("serverPath") ? ` To use it, empty the setting ${SECTION}.serverPath.` : "";
            tell("info", `review-lsp is installed.${overridden}`);
          }
        } catch (error) {
          tell("error", `review-lsp could not be installed. ${causeOf(error)}`, SHOW_LOG);
        }
      });
    }
    await this.start();
    return this.client !== undefined;
  }

  private async restartIfDue(): Promise<void> {
    if (this.restartIsDue && !this.reviews.running) {
      await this.inTurn(async () => {
        if (this.restartIsDue) {
          await this.end();
          await this.launch();
        }
      });
    }
  }

  private inTurn(step: () => Promise<void>): Promise<void> {
    const done = this.queue.then(step);
    this.queue = done.catch(() => undefined);
    return done;
  }

  private enter(state: ServerState, problem = ""): void {
    [this.state, this.problem] = [state, problem];
    this.changed.fire();
  }

  private find(): string | undefined {
    const named = chosen("serverPath");
    return typeof named === "string" && named.trim()
      ? findNamed(named.trim(), `${SECTION}.serverPath`)
      : (this.installation.executable ?? findOnPath("review-lsp"));
  }

  private async launch(): Promise<void> {
    if (this.client) {
      return;
    }
    this.restartIsDue = false;
    if (!vscode.workspace.isTrusted) {
      this.enter("untrusted");
      return;
    }
    try {
      const command = this.find();
      if (command) {
        this.enter("starting");
        this.client = await this.connect(command);
      }
      this.enter(command ? "ready" : "missing");
    } catch (error) {
      this.log.error(causeOf(error));
      this.enter("failed", causeOf(error));
    }
  }

  private async connect(command: string): Promise<Client> {
    this.log.info(`Starting ${command}`);
    const env = { ...safeEnvironment(), ...(await storedKeys(this.context.secrets)) };
    this.launched = [command, ...searchedFolders()];
    let giveUp: () => void;
    const failure = new Promise<never>((_, reject) => {
      giveUp = () => reject(new Error("No answer."));
    });
    const client: Client = new Client(
      SECTION,
      "AI Review",
      { command, args: ["serve"], options: { cwd: privateFolder(this.context), env } },
      {
        documentSelector: [{ scheme: "file" }],
        diagnosticCollectionName: "ai-review",
        outputChannel: this.log,
        initializationOptions: { protocol: PROTOCOL, settings: serverSettings() },
        initializationFailedHandler: () => false,
        errorHandler: {
          error: () => ({ action: ErrorAction.Continue, handled: true }),
          closed: () => {
            giveUp();
            if (this.client === client) {
              this.crashed();
            }
            return { action: CloseAction.DoNotRestart, handled: true, message: "The server has stopped." };
          },
        },
      },
    );
    this.listen(client);
    const timer = setTimeout(() => giveUp(), START_MILLISECONDS);
    try {
      await Promise.race([client.start(), failure]);
      return client;
    } catch (cause) {
      client.serverProcess?.kill();
      throw new Error(`${command} did not start. Install review-lsp again, or set the path of another.`, { cause });
    } finally {
      clearTimeout(timer);
    }
  }

  private async end(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    await client?.stop(STOP_MILLISECONDS).catch((error: unknown) => this.log.warn(causeOf(error)));
    this.reviews.forgetAll();
  }

  private crashed(): void {
    if (this.reviews.running) {
      tell("error", "review-lsp stopped unexpectedly. Run the review again to resume it.", SHOW_LOG);
    }
    this.client = undefined;
    this.reviews.forgetAll();
    if (++this.crashes < MOST_CRASHES) {
      // After the old client has given up its commands, which the new one registers again.
      setTimeout(() => void this.start());
    } else {
      this.enter("failed", "review-lsp keeps stopping. The log may say why.");
    }
  }

  /** Returns whether a server runs afterwards. */
  private async offerRemedy(): Promise<boolean> {
    if (!vscode.workspace.isTrusted) {
      tell("warning", "AI review runs only in a workspace that you trust.", {
        "Manage Workspace Trust": ["workbench.trust.manage"],
      });
      return false;
    }
    if (this.state === "failed") {
      tell("error", this.problem, { ...SHOW_LOG, ...SET_PATH, "Install Server": ["aiReview.install"] });
      return false;
    }
    const need = this.installation.isOutdated
      ? "This release of AI Review needs a newer server."
      : "AI review needs its server, review-lsp, which is not on PATH.";
    const answer = await vscode.window.showInformationMessage(
      `${need} Install it into the extension's own storage? Its dependencies will be downloaded.`,
      "Install",
      "Set Path",
    );
    if (answer === "Set Path") {
      await vscode.commands.executeCommand("aiReview.openSettings", "serverPath");
    }
    return answer === "Install" && this.install();
  }
}

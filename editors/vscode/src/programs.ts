/** Finding and starting programs without letting the workspace supply any code. */

import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";

export const WINDOWS = process.platform === "win32";

// They say where programs, Python and its modules come from. Windows spells the first "Path".
const SEARCH_PATHS = /^(PATH|PYTHON(PATH|HOME|USERBASE)|VIRTUAL_ENV|CONDA_PREFIX)$/i;

export function contains(folder: string, file: string): boolean {
  const relative = path.relative(folder, file);
  return relative.split(path.sep)[0] !== ".." && !path.isAbsolute(relative);
}

function real(file: string): string {
  try {
    return fs.realpathSync.native(file);
  } catch {
    return file;
  }
}

function workTreeAround(file: string): string | undefined {
  if (fs.existsSync(path.join(file, ".git"))) {
    return file;
  }
  return path.dirname(file) === file ? undefined : workTreeAround(path.dirname(file));
}

/** The workspace's folders, or else those of the open files. */
export function openFolders(): string[] {
  const { workspaceFolders, textDocuments } = vscode.workspace;
  return workspaceFolders?.length
    ? workspaceFolders.map((folder) => folder.uri.fsPath)
    : textDocuments.filter(({ uri }) => uri.scheme === "file").map(({ uri }) => path.dirname(uri.fsPath));
}

/** The open folders, with the repositories around them. */
function workspaceRoots(): string[] {
  return (
    openFolders()
      .flatMap((folder) => [folder, real(folder)])
      .flatMap((folder) => [folder, workTreeAround(folder) ?? folder])
      // The home folder holds the user's own programs, even when it is open or kept in git.
      .filter((folder) => !contains(real(folder), real(os.homedir())))
  );
}

export function isInWorkspace(file: string): boolean {
  return workspaceRoots().some((root) => contains(root, file) || contains(root, real(file)));
}

function safeEntries(searchPath = ""): string[] {
  return searchPath.split(path.delimiter).filter((entry) => path.isAbsolute(entry) && !isInWorkspace(entry));
}

export function safeEnvironment(): NodeJS.ProcessEnv {
  return Object.fromEntries(
    Object.entries(process.env).flatMap(([name, value]) => {
      if (!SEARCH_PATHS.test(name)) {
        return [[name, value]];
      }
      const kept = safeEntries(value).join(path.delimiter);
      return kept ? [[name, kept]] : [];
    }),
  );
}

/** Those that `safeEnvironment` keeps. */
export function searchedFolders(): string[] {
  return Object.entries(process.env).flatMap(([name, value]) => (SEARCH_PATHS.test(name) ? safeEntries(value) : []));
}

export function isExecutable(file: string): boolean {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile();
  } catch {
    return false;
  }
}

export function executableName(name: string): string {
  return WINDOWS && !name.toLowerCase().endsWith(".exe") ? `${name}.exe` : name;
}

export function findOnPath(name: string): string | undefined {
  return safeEntries(process.env.PATH)
    .map((folder) => path.join(folder, executableName(name)))
    .find((file) => isExecutable(file) && !isInWorkspace(file));
}

/** The program that the user has named in a setting. */
export function findNamed(given: string, setting: string): string {
  const file = given.replace(/^~(?=[\\/])/, () => os.homedir());
  const refuse = (why: string) => new Error(`The setting ${setting} names ${given}, which ${why}`);
  if (path.basename(file) === file) {
    const found = findOnPath(file);
    if (!found) {
      throw refuse("is not on PATH. Give its full path.");
    }
    return found;
  }
  if (!path.isAbsolute(file)) {
    throw refuse("is a relative path. Give the full path.");
  }
  if (isInWorkspace(file)) {
    throw refuse("is inside the workspace, where a change could replace it. Install it elsewhere.");
  }
  if (!isExecutable(executableName(file))) {
    throw refuse("is not an executable file. Correct or empty the setting.");
  }
  return executableName(file);
}

/** Where our programs run: never in the workspace, whose files Python and uv would read. */
export function privateFolder(context: vscode.ExtensionContext): string {
  const folder = context.globalStorageUri.fsPath;
  fs.mkdirSync(folder, { recursive: true });
  return folder;
}

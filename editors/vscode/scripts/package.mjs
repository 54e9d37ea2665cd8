// Builds the .vsix with the server's wheel inside. An argument says where to write it.

import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import process from "node:process";

const extension = path.dirname(import.meta.dirname);
const repository = path.resolve(extension, "../..");
const packagePath = path.resolve(process.argv[2] ?? path.join(extension, "review-lsp.vsix"));

function works(command, ...args) {
  return spawnSync(command, args).status === 0;
}

function run(command, args, options) {
  if (spawnSync(command, args, { stdio: "inherit", ...options }).status !== 0) {
    fail(`${command} ${args.join(" ")} failed.`);
  }
}

function fail(message) {
  process.stderr.write(`${message}\n`);
  process.exit(1);
}

function buildWheel(folder) {
  if (works("uv", "--version")) {
    return run("uv", ["build", "--wheel", "--no-create-gitignore", "--out-dir", folder, repository]);
  }
  const python = ["python3", "python"].find((name) => works(name, "-m", "pip", "--version"));
  if (!python) {
    fail("Building the server's wheel needs uv, or Python 3.11 or later with pip. Put one on PATH.");
  }
  run(python, ["-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, repository]);
}

/** The licences of the packages whose code is in the bundle. */
function notices(inputs) {
  const packages = new Set(inputs.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []));
  return [...packages].sort().flatMap((folder) =>
    fs
      .readdirSync(folder)
      .filter((name) => /^licen[cs]e/i.test(name))
      .map((name) => `${path.basename(folder)}\n\n${fs.readFileSync(path.join(folder, name), "utf8")}`),
  );
}

process.chdir(extension);
if (!fs.existsSync("node_modules")) {
  run("npm", ["ci"], { shell: process.platform === "win32" });
}
const { build } = await import("esbuild");
const { createVSIX } = await import("@vscode/vsce");

fs.rmSync("dist", { recursive: true, force: true });
buildWheel(path.resolve("dist"));
const { metafile } = await build({
  entryPoints: ["src/extension.ts"],
  outfile: "dist/extension.js",
  bundle: true,
  minify: true,
  metafile: true,
  platform: "node",
  target: "node20",
  external: ["vscode"],
});
fs.writeFileSync("dist/ThirdPartyNotices.txt", notices(Object.keys(metafile.inputs)).join("\n\n"));
fs.copyFileSync(path.join(repository, "LICENSE"), "LICENSE");
await createVSIX({ packagePath, dependencies: false, allowMissingRepository: true });

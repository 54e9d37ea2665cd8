/** A repository's status as the rows of the findings view. */

import * as path from "node:path";
import * as vscode from "vscode";
import type { Finding, Status } from "./protocol";

export type Grouping = "severity" | "file";

const { Collapsed, Expanded, None } = vscode.TreeItemCollapsibleState;

function icon(name: string, color?: string): vscode.ThemeIcon {
  return new vscode.ThemeIcon(name, color ? new vscode.ThemeColor(color) : undefined);
}

const ERROR = icon("error", "problemsErrorIcon.foreground");
const WARNING = icon("warning", "problemsWarningIcon.foreground");
const INFO = icon("info", "problemsInfoIcon.foreground");

const SEVERITIES = {
  important: { label: "Important", iconPath: ERROR },
  nit: { label: "Nits", iconPath: WARNING },
  pre_existing: { label: "Pre-existing", iconPath: INFO },
};
const VERDICTS = {
  correct: { label: "Looks correct", iconPath: icon("pass", "testing.iconPassed") },
  incorrect: { label: "Needs fixing", iconPath: icon("request-changes", "problemsErrorIcon.foreground") },
  unknown: { label: "No verdict", iconPath: icon("question") },
};
const UNFINISHED = {
  partial: { label: "Review incomplete", iconPath: WARNING },
  failed: { label: "Review failed", iconPath: ERROR },
  cancelled: { label: "Review cancelled", iconPath: icon("circle-slash") },
};

/** Labels and tooltips are strings, never Markdown, so that a model's text stays text. */
export class Row extends vscode.TreeItem {
  children: Row[] = [];
  findingId?: string;

  /** `key` keeps the row's selection and folding from one status to the next. */
  constructor(
    readonly root: string,
    key: string,
    fields: Partial<Omit<Row, "root" | "id">>,
  ) {
    super("", fields.children?.length ? Expanded : None);
    Object.assign(this, fields, { id: `${root} ${key}` });
  }
}

function command(name: string, ...args: unknown[]): vscode.Command {
  return { title: name, command: name, arguments: args };
}

function lines(...parts: string[]): string {
  return parts.filter(Boolean).join("\n");
}

export function repositoryRow(status: Status, grouping: Grouping): Row {
  const folder = vscode.Uri.parse(status.root).fsPath;
  return new Row(status.root, "repository", {
    label: status.isCheckout ? status.scope : path.basename(folder),
    tooltip: folder,
    iconPath: icon("repo"),
    contextValue: "repository",
    children: rowsOf(status, grouping),
  });
}

export function rowsOf(status: Status, grouping: Grouping): Row[] {
  const findings = grouping === "file" ? byFile(status) : bySeverity(status);
  // While a review runs, all else in the status still tells of the one before.
  const [above, below] =
    status.state === "running"
      ? [status.isCheckout ? [scopeRow(status)] : [], []]
      : [[...lastRunRows(status), scopeRow(status)], unreviewedRows(status)];
  return [outcomeRow(status), ...above, ...findings, ...dismissedRows(status), ...below];
}

function outcomeRow(status: Status): Row {
  const { root, state, verdict } = status;
  const row = (fields: Partial<Row>) => new Row(root, "outcome", fields);
  const showLog = command("aiReview.showLog");
  switch (state) {
    case "idle":
      return row({
        label: "Run AI review",
        iconPath: icon("play"),
        command: command("aiReview.run", rootOf(status)),
      });
    case "running":
      return row({ label: status.stage ?? "", iconPath: icon("loading~spin"), command: showLog });
    case "complete":
      return row({
        ...VERDICTS[verdict.correctness],
        description: status.counts || status.message,
        tooltip: lines(verdict.explanation, status.message),
      });
    default:
      return row({ ...UNFINISHED[state], description: status.counts, tooltip: status.message, command: showLog });
  }
}

function rootOf(status: Status): vscode.Uri {
  return vscode.Uri.parse(status.root);
}

function scopeRow(status: Status): Row {
  const { root, scope, isCheckout } = status;
  return new Row(root, "scope", {
    label: isCheckout ? "Browsing" : "Next run",
    description: scope,
    tooltip: `Run AI review covers: ${scope}. Click to review something else.`,
    iconPath: icon(isCheckout ? "git-pull-request" : "git-compare"),
    contextValue: isCheckout ? "checkout" : undefined,
    command: command("aiReview.pickScope", rootOf(status)),
  });
}

function lastRunRows({ root, details, changes, notes, needsProvider }: Status): Row[] {
  const rows: (Partial<Row> | false)[] = [
    needsProvider && { label: "Set an API key…", iconPath: icon("key"), command: command("aiReview.setKey") },
    changes !== "" && { label: changes.replace(/^.*?: /, ""), tooltip: changes, iconPath: icon("diff") },
    ...notes.map((label) => ({ label, iconPath: icon("note") })),
    details !== "" && {
      label: "Last run",
      description: details,
      tooltip: details.replaceAll(" · ", "\n"),
      iconPath: icon("history"),
      command: command("aiReview.showLog"),
    },
  ];
  return rows.filter((fields) => fields !== false).map((fields, index) => new Row(root, `last run ${index}`, fields));
}

function bySeverity({ root, findings }: Status): Row[] {
  return Object.entries(SEVERITIES).flatMap(([severity, { label }]) => {
    const children = findings
      .filter((finding) => finding.severity === severity)
      .map((finding) => findingRow(root, finding, `${path.posix.basename(finding.file)}:${finding.line}`));
    return group(root, severity, { label, children });
  });
}

function byFile({ root, findings }: Status): Row[] {
  return [...new Set(findings.map(({ file }) => file))].sort().map((file) => {
    const own = findings.filter((finding) => finding.file === file).sort((a, b) => a.line - b.line);
    return new Row(root, `file ${file}`, {
      label: path.posix.basename(file),
      description: path.posix.parse(file).dir,
      tooltip: file,
      resourceUri: own[0] && vscode.Uri.parse(own[0].uri),
      iconPath: vscode.ThemeIcon.File,
      children: own.map((finding) => findingRow(root, finding, `line ${finding.line}`)),
    });
  });
}

function findingRow(root: string, finding: Finding, place: string): Row {
  const { line, character } = finding.range.start;
  const selection = new vscode.Range(line, character, line, character);
  const caveat = finding.stale ? "stale" : finding.verification === "confirmed" ? "" : finding.verification;
  const standing = [finding.severity.replace("_", "-"), `P${finding.priority}`, caveat].filter(Boolean).join(" · ");
  return new Row(root, `finding ${finding.id}`, {
    findingId: finding.id,
    label: finding.title,
    description: caveat ? `${place} · ${caveat}` : place,
    tooltip: lines(finding.title, `${finding.file}:${finding.line}`, standing),
    iconPath: finding.stale ? icon("edit", "disabledForeground") : SEVERITIES[finding.severity].iconPath,
    contextValue: finding.hasFix ? "findingWithFix" : "finding",
    command: command("vscode.open", vscode.Uri.parse(finding.uri), { selection }),
  });
}

function dismissedRows({ root, dismissed }: Status): Row[] {
  const children = dismissed.map(
    ({ id, title, file, reason }) =>
      new Row(root, `dismissed ${id}`, {
        findingId: id,
        label: title,
        description: reason || file,
        tooltip: lines(title, file, reason),
        iconPath: icon("eye-closed"),
        contextValue: "dismissed",
      }),
  );
  return group(root, "dismissed", { label: "Dismissed", children, collapsibleState: Collapsed });
}

function unreviewedRows({ root, files }: Status): Row[] {
  const children = files.map(
    (file) =>
      new Row(root, `unreviewed ${file.path}`, {
        label: file.path,
        description: `${file.status}: ${file.reason}`,
        tooltip: lines(file.path, `${file.status}: ${file.reason}`),
        iconPath: file.status === "failed" ? ERROR : icon("debug-step-over"),
      }),
  );
  return group(root, "unreviewed", { label: "Not reviewed", children });
}

/** Nothing, if it is empty. */
function group(root: string, key: string, fields: Partial<Row> & { children: Row[] }): Row[] {
  const count = fields.children.length;
  return count ? [new Row(root, key, { description: String(count), ...fields })] : [];
}

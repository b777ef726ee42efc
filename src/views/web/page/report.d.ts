// The data of a web report, as the files of src/views/web write it. A Text is an index into `texts`.
// Costs are periods.
export type Text = number;

export interface Report {
  version: string;
  inputs: Input[];
  event: { name: string; isClock: boolean; period: number; samples: number; hasChains: boolean };
  filters: string;
  withSource: boolean;
  texts: string[];
  files: SourceFile[];
  labels: Label[];
  flame: { names: Text[]; kinds: number[]; callersFirst: FlameTree; inverted: FlameTree };
  entries: Entry[];
  leastEntryPercent: number;
  leastChainPercent: number;
  annotations: Annotation[];
  branches: {
    rows: Branch[];
    leftOut: number;
    note: string;
    modelledNote: string;
    countTitle: string;
  } | null;
  walks: Walk[];
  walkPeriod: number;
  findings: Finding[];
}

export interface Input {
  name: string;
  host: string;
  system: string;
  processor: string;
  command: string;
  written: number;
}

export interface SourceFile {
  path: string;
  problem: string;
  // Runs of the lines that the report shows. Without source, the texts are empty.
  runs: { first: number; lines: string[] }[];
}

// Columns of boxes, each box before those that it holds. The root's name is -1.
export interface FlameTree {
  name: number[];
  depth: number[];
  start: number[];
  total: number[];
  self: number[];
  samples: number[];
  leastWidth: number;
}

// A node of a chain. `file` is an index into `files`, or -1.
export interface Label {
  name: Text;
  file: number;
  line: number;
  inlined: boolean;
  isGap: boolean;
}

export interface Tree {
  labels: number[];
  notes?: Text[];
  total: number;
  children: Tree[];
}

export interface Entry {
  name: Text;
  object: Text;
  inKernel: boolean;
  inlined: boolean;
  self: number;
  total: number;
  samples: number;
  callers: Tree;
  // The same chains, each after the line of this function that it leads to.
  byLine: Tree;
}

export interface AnnotatedFunction {
  name: Text;
  self: number;
  total: number;
  lines: AnnotatedLine[];
}

export interface Annotation extends AnnotatedFunction {
  object: Text;
}

export interface AnnotatedLine {
  file: number;
  line: number;
  self: number;
  total: number;
  inlined: AnnotatedFunction[];
}

// Figures that are unknown are null.
export interface Branch {
  name: Text;
  file: number;
  line: number;
  place: string;
  target: string;
  kind: string;
  executions: number;
  mispredicts: number | null;
  taken: Figure;
  mispredicted: Figure;
  cost: Figure;
  cycles: Figure;
  ipc: Figure;
  trips: Figure;
  targets: { name: string; share: string }[];
}

export interface Figure {
  value: number | null;
  text: string;
  // Where the truth should lie. Only a figure that is known has them.
  low?: number;
  high?: number | null;
  weak?: boolean;
}

// The branch histories of one sampled line, newest branch first: its target, then its source.
export interface Walk {
  label: Label;
  total: number;
  samples: number;
  histories: Tree;
}

export interface Finding {
  input: string;
  percent: number;
  isMinor: boolean;
  sentence: string;
  cure: string;
  searched: string[];
}

// The data of a web report, as the files of src/views/web write it. A Text is an index into `texts`,
// a `fn` into `functions`, a `file` into `files` and a `place` into `places`; -1 is none. Costs are
// periods. In a sentence, `backticks` mark code.
export type Text = number;

// What the pages of `export` and of `diff` both have.
export interface Common {
  version: string;
  filters: string;
  texts: string[];
  flame: Flame;
}

export interface Report extends Common {
  inputs: Input[];
  event: {
    name: string;
    isClock: boolean;
    isWaiting: boolean;
    isExact: boolean;
    period: number;
    samples: number;
    hasChains: boolean;
  };
  files: SourceFile[];
  functions: { name: Text; object: Text; file: number; line: number }[];
  places: Place[];
  summary: { lines: Costly[]; waits: Costly[]; waitingTime: number; fewSamples: string };
  timeline: Timeline | null;
  whyNoTimeline: string;
  entries: Entry[];
  leastEntryPercent: number;
  leastChainPercent: number;
  annotations: Annotation[];
  cyclesNote: string;
  // The waits with a function or a line anywhere on their stack.
  waits: Record<"functions" | "lines", { place: number; period: number }[]> | null;
  branches: {
    rows: Branch[];
    leftOut: number;
    notes: string[];
    countTitle: string;
    toFix: { row: number; harm: string }[];
    toFixNote: string;
  } | null;
  whyNoBranches: string;
  walks: Walk[];
  whyNoWalks: string;
  walkPeriod: number;
  // A trace's histories are picked evenly from its branches, and not from its instructions.
  walksAreOfBranches: boolean;
  findings: Finding[];
}

export interface Input {
  name: string;
  isLeftOut: boolean;
  host: string;
  system: string;
  processor: string;
  command: string;
  written: number;
}

export interface SourceFile {
  path: string;
  label: string;
  problem: string;
  // Runs of the lines that the report shows. Without source, the texts are empty.
  runs: { first: number; lines: string[] }[];
}

// Without a file, the name says all that is known, such as an address.
export interface Place {
  name: Text;
  fn: number;
  file: number;
  line: number;
  inlined: boolean;
}

export interface Costly {
  place: number;
  period: number;
  blockedIn: string;
}

// Its first four arrays are by the names that trees refer to. In a comparison, a function is a row.
export interface Flame {
  names: Text[];
  shortNames: Text[];
  kinds: number[];
  functions: number[];
  callersFirst: FlameTree;
  inverted: FlameTree;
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
  // Only in a comparison.
  before?: number[];
  after?: number[];
  isNoise?: boolean[];
}

export interface Timeline {
  // A slice's length in nanoseconds, and how many slices the clock had run at the first.
  quantum: number;
  firstSlice: number;
  slices: number;
  tracks: { tid: number; name: string }[];
  // All stacks as a tree, each node before those that it calls. Depths start at 1.
  depths: number[];
  names: number[];
  // The stacks of a thread in a slice. `steps` add up to their innermost nodes.
  cells: { track: number; slice: number; steps: number[]; periods: number[]; samples: number[] }[];
}

// A run of frames. What neither ends here nor is in a child is in chains too small to show.
export interface Tree {
  places: number[];
  total: number;
  ending: number;
  children: Tree[];
}

export interface FunctionCost {
  fn: number;
  name: Text;
  object: Text;
  inKernel: boolean;
  inlined: boolean;
  self: number;
  total: number;
  samples: number;
  instructions?: number;
  ipc?: Figure;
}

export interface Entry extends FunctionCost {
  callers: Tree;
  // The same chains, each after the line of this function that it leads to.
  byLine: Tree;
}

export interface Annotation {
  fn: number;
  name: Text;
  self: number;
  total: number;
  ipc?: Figure;
  lines: AnnotatedLine[];
}

export interface AnnotatedLine {
  file: number;
  line: number;
  self: number;
  total: number;
  executions?: number;
  cycles?: Figure;
  ipc?: Figure;
  // Only in an inlined function: those of this copy.
  branches?: Rates[];
  inlined: Annotation[];
}

export interface Rates {
  kind: string;
  executions: number;
  mispredicts: number | null;
  taken: Figure;
  mispredicted: Figure;
  cost: Figure;
  trips: Figure;
  ways: { place: number; isTaken: boolean; share: Figure }[];
}

export interface Branch extends Rates {
  place: number;
  name: Text;
  line: number;
  object: Text;
  address: string;
  copies: number;
  cycles: Figure;
  ipc: Figure;
  isIndirect: boolean;
  targets: { place: number; share: Figure }[];
  otherTargets?: { count: number; share: Figure };
  loops: { text: string; trips: [least: number, most: number, times: number][] }[];
}

// Its value is null if it is unknown.
export interface Figure {
  value: number | null;
  text: string;
  // Where the truth should lie. Only a figure that is known has them.
  low?: number;
  high?: number | null;
  weak?: boolean;
}

// Samples whose histories are alike so far, and the branches before that. What neither ends here
// nor is in a way came by ways too rare to show.
export interface Fork {
  total: number;
  ending: number;
  ways: Way[];
}

export interface Way extends Fork {
  from: number;
  to: number;
  precedesGap: boolean;
  notes: Text;
}

export interface Walk extends Fork {
  place: number;
  samples: number;
}

export interface Finding {
  input: string;
  percent: number;
  isSerious: boolean;
  sentence: string;
  cure: string;
  searched: string[];
}

export interface Comparison extends Common {
  sides: {
    inputs: string[];
    event: string;
    isClock: boolean;
    period: number;
    hasChains: boolean;
  }[];
  comparesShares: boolean;
  whole: Change;
  warnings: string[];
  rows: ComparedFunction[];
}

// In percent of the old total; with shares, each of its own.
export interface Change {
  before: number;
  after: number;
  isNoise: boolean;
}

export interface ComparedFunction {
  name: Text;
  object: Text;
  isNew: boolean;
  isGone: boolean;
  self: Change;
  total: Change;
  // `others` have a cost, and no place in the text.
  listing?: { path: string; problem: string; lines: ComparedLine[]; others: ComparedLine[] };
}

export interface ComparedLine {
  // Before and after; 0 where it is unknown.
  numbers: [number, number];
  text: string;
  change?: Change;
  file?: string;
}

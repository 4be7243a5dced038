import type { AST } from '@eslint-community/regexpp';
import { lazyRequire } from '../system/process.ts';

// Written by hand because no engine at hand has both look-aheads and a bound that ignores the clock: re2js has only
// look-behinds, so has V8's linear engine, and V8's usual engine can be stopped by a timer alone.

const regexpp = lazyRequire<typeof import('@eslint-community/regexpp')>('@eslint-community/regexpp');

const MAX_STEPS = 3_000_000;
const MAX_PROGRAM_SIZE = 20_000;

/** Where each group starts and ends, and where each loop's turn began. Only back-references need them. */
type Marks = Readonly<Record<string, number | undefined>>;
type Fork = { op: 'fork'; id: number; next: Step; other: Step };
/** A program is a graph of steps, in which null is the match. */
type Step =
  | null
  | Fork
  | { op: 'test'; regex: RegExp; move: number; next: Step }
  | { op: 'look'; body: Step; negate: boolean; next: Step }
  | { op: 'mark'; change(marks: Marks, at: number): Marks | null; next: Step }
  | { op: 'again'; groups: AST.CapturingGroup[]; move: number; flags: string; next: Step };

function compile(source: string): { start: Step; hasMarks: boolean } {
  const { RegExpParser, visitRegExpAST } = regexpp();
  const pattern = new RegExpParser().parsePattern(source);
  const referenced = new Set<AST.CapturingGroup>();
  visitRegExpAST(pattern, {
    onBackreferenceEnter: ({ resolved }) => {
      for (const group of [resolved].flat()) referenced.add(group);
    },
  });
  let size = 0;
  const fork = (next: Step, other: Step): Fork => ({ op: 'fork', id: size++, next, other });
  const mark = (change: (marks: Marks, at: number) => Marks | null, next: Step): Step =>
    referenced.size > 0 ? { op: 'mark', change, next } : next;

  function either(alternatives: AST.Alternative[], next: Step, move: number, flags: string): Step {
    const chain = ({ elements }: AST.Alternative): Step =>
      (move > 0 ? elements.toReversed() : elements).reduce((rest, node) => stepOf(node, rest, move, flags), next);
    return alternatives.map(chain).reduceRight((other, first) => fork(first, other));
  }

  function repeat({ element, min, max, greedy, start }: AST.Quantifier, next: Step, move: number, flags: string): Step {
    const inner = [...referenced].filter((group) => group.start >= element.start && group.end <= element.end);
    const unset = Object.fromEntries(inner.map((group) => [`end${group.start}`, undefined]));
    const turn = (rest: Step): Step => {
      const body = stepOf(element, rest, move, flags);
      return inner.length > 0 ? mark((marks) => ({ ...marks, ...unset }), body) : body;
    };
    const optional = (rest: Step): Fork => {
      const key = `turn${start}`;
      const unlessEmpty = (): Step => mark((marks, at) => (marks[key] === at ? null : marks), rest);
      const body = element.type.startsWith('Character')
        ? turn(rest)
        : mark((marks, at) => ({ ...marks, [key]: at }), turn(unlessEmpty()));
      return greedy ? fork(body, next) : fork(next, body);
    };
    let first = next;
    if (max === Infinity) {
      const loop = fork(null, null);
      first = Object.assign(loop, optional(loop));
    } else for (let count = min; count < max; count++) first = optional(first);
    for (let count = 0; count < min; count++) first = turn(first);
    return first;
  }

  function stepOf(node: AST.Element, next: Step, move: number, flags: string): Step {
    if (++size > MAX_PROGRAM_SIZE) throw new Error('it repeats too often');
    const test = (text: string, by: number): Step => ({ op: 'test', regex: RegExp(text, `y${flags}`), move: by, next });
    switch (node.type) {
      case 'Quantifier':
        return repeat(node, next, move, flags);
      case 'Group': {
        const kept = [...new Set(flags + (node.modifiers?.add.raw ?? ''))];
        const inside = kept.filter((flag) => !node.modifiers?.remove?.raw.includes(flag)).join('');
        return either(node.alternatives, next, move, inside);
      }
      case 'CapturingGroup': {
        if (!referenced.has(node)) return either(node.alternatives, next, move, flags);
        const end = mark((marks, at) => ({ ...marks, [`end${node.start}`]: at }), next);
        return mark(
          (marks, at) => ({ ...marks, [`start${node.start}`]: at }),
          either(node.alternatives, end, move, flags),
        );
      }
      case 'Backreference':
        return { op: 'again', groups: [node.resolved].flat(), move, flags, next };
      case 'Assertion': {
        if (node.kind !== 'lookahead' && node.kind !== 'lookbehind') return test(node.raw, 0);
        const body = either(node.alternatives, null, node.kind === 'lookahead' ? 1 : -1, flags);
        return { op: 'look', body, negate: node.negate, next };
      }
      case 'Character':
        return test(`\\u${node.value.toString(16).padStart(4, '0')}`, move);
      default:
        return test(node.raw, move);
    }
  }

  return { start: either(pattern.alternatives, null, 1, ''), hasMarks: referenced.size > 0 };
}

/** JavaScript's `RegExp.test`, except that it answers null after `MAX_STEPS` steps. */
export function compileBacktracking(source: string): (text: string) => boolean | null {
  const { start, hasMarks } = compile(source);
  return (text) => {
    let steps = 0;
    /** For each look-around and for the whole, the forks and places already tried, which need no second try. */
    const triedIn = new Map<Step, Set<number>>();

    function run(entry: Step, from: number, given: Marks): Marks | null {
      const tried = triedIn.get(entry) ?? new Set();
      triedIn.set(entry, tried);
      const pending: [Step, number, Marks][] = [[entry, from, given]];
      for (let choice = pending.pop(); choice; choice = pending.pop()) {
        for (let [step, at, marks] = choice; ++steps <= MAX_STEPS; step = step.next) {
          if (step === null) {
            tried.clear();
            return marks;
          }
          if (step.op === 'fork') {
            if (!hasMarks && tried.size === tried.add(step.id * (text.length + 1) + at).size) break;
            pending.push([step.other, at, marks]);
          } else if (step.op === 'test') {
            step.regex.lastIndex = Math.min(at, at + step.move);
            at += step.move;
            if (at < 0 || !step.regex.test(text)) break;
          } else if (step.op === 'look') {
            const found = run(step.body, at, marks);
            if ((found === null) !== step.negate) break;
            marks = found ?? marks;
          } else if (step.op === 'mark') {
            const changed = step.change(marks, at);
            if (!changed) break;
            marks = changed;
            // Copying the marks costs about as much as this many other steps.
            steps += 20;
          } else {
            const id = step.groups.find((group) => marks[`end${group.start}`] !== undefined)?.start;
            const earlier = id === undefined ? '' : text.substring(marks[`start${id}`] ?? 0, marks[`end${id}`]);
            const to = at + earlier.length * step.move;
            const here = text.substring(at, to);
            if (step.flags.includes('i') ? here.toUpperCase() !== earlier.toUpperCase() : here !== earlier) break;
            at = to;
          }
        }
      }
      return null;
    }

    for (let from = 0; from <= text.length && steps <= MAX_STEPS; from++) if (run(start, from, {})) return true;
    return steps > MAX_STEPS ? null : false;
  };
}

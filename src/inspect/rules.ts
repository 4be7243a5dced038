import type { CheerioAPI } from 'cheerio';
import type { ValidationRule } from '../protocol/rules.ts';
import type { Judgement } from './judgement.ts';
import { nameSet } from './markup/names.ts';
import { Tokenizer } from './markup/tokenizer.ts';
import { collapseSpace, visibleText } from './text.ts';

interface RuledPage {
  html: string;
  title: string | null;
  /** After content decoding. */
  sizeBytes: number;
}

/** Building a tree takes time that grows with the square of its depth. Browsers stop nesting at 512. */
const MAX_TREE_DEPTH = 2000;
/** The same holds for the attributes of one tag. */
const MAX_ATTRIBUTES = 1000;
const NEEDS_NO_END_TAG = nameSet(`area base br col embed hr img input link meta param source track wbr
  p li dd dt td th tr option optgroup thead tbody tfoot colgroup rt rp a`);

/** Why a rule can never work, in a sentence; null for a sound one. */
export async function ruleProblem(rule: ValidationRule): Promise<string | null> {
  const { type, value } = rule;
  if (type === 'min-bytes') {
    const isSize = typeof value === 'number' && Number.isInteger(value) && value > 0;
    return isSize ? null : 'A min-bytes rule needs a whole number of bytes, such as 2000.';
  }
  const isSelector = type.endsWith('-selector');
  if (typeof value !== 'string' || value.trim() === '') {
    return `The ${type} rule needs ${isSelector ? 'a CSS selector' : 'some text (put a number in quotes)'}.`;
  }
  if (!isSelector) return null;
  try {
    if (/[>+~]$/.test(value.trimEnd())) throw new Error('it ends with a combinator');
    (await parseTree('<p>')).root().find(value);
    return null;
  } catch (error) {
    return `"${value}" is not a CSS selector: ${(error as Error).message.trim()}.`;
  }
}

export function rulesFor(url: string, rules: ValidationRule[]): ValidationRule[] {
  return rules.filter((rule) => rule.urlContains === undefined || url.includes(rule.urlContains));
}

/** Tests one page against a target's rules, reading its text and building its tree only when a rule needs them. */
export class RuleCheck {
  /** Names a rule that could not be tested and was skipped. */
  problem: string | null = null;
  private readonly rules: ValidationRule[];
  private readonly page: RuledPage;
  private text: string | undefined;
  private tree: CheerioAPI | undefined;

  constructor(rules: ValidationRule[], page: RuledPage) {
    this.rules = rules;
    this.page = page;
  }

  isAccepted(): boolean {
    return this.rules.some((rule) => rule.type === 'accept-text' && this.hasText(String(rule.value)));
  }

  /** The forbid rules go first, because they give the surer verdict. */
  async firstFailure(): Promise<Judgement | null> {
    const forbids = (rule: ValidationRule): boolean => rule.type.startsWith('forbid-');
    for (const rule of this.rules.toSorted((a, b) => Number(forbids(b)) - Number(forbids(a)))) {
      const quoted = `${rule.type} ${JSON.stringify(rule.value)}`;
      try {
        if (await this.passes(rule)) continue;
        const size = rule.type === 'min-bytes' ? `: it has ${this.page.sizeBytes} bytes` : '';
        return {
          verdict: forbids(rule) ? 'challenge' : 'suspect',
          reason: `The page fails your rule ${quoted}${size}.`,
        };
      } catch (error) {
        this.problem ??= `The rule ${quoted} was skipped: ${(error as Error).message.trim()}.`;
      }
    }
    return null;
  }

  private async passes(rule: ValidationRule): Promise<boolean> {
    const value = String(rule.value);
    switch (rule.type) {
      case 'accept-text':
        return true;
      case 'min-bytes':
        return !(this.page.sizeBytes < Number(value));
      case 'require-text':
        return this.hasText(value);
      case 'forbid-text':
        return !this.hasText(value);
      case 'require-selector':
        return this.hasElement(value);
      case 'forbid-selector':
        return !(await this.hasElement(value));
    }
  }

  private hasText(value: string): boolean {
    const { html, title } = this.page;
    this.text ??= collapseSpace(`${title ?? ''} ${visibleText(html)}`).toLowerCase();
    const isMarkup = /<|=["']/.test(value);
    return this.text.includes(collapseSpace(value).toLowerCase()) || (isMarkup && html.includes(value));
  }

  private async hasElement(selector: string): Promise<boolean> {
    if (!this.tree && isTooIntricate(this.page.html)) {
      throw new Error(
        `the page has over ${MAX_TREE_DEPTH} levels of nesting, or over ${MAX_ATTRIBUTES} attributes on one tag`,
      );
    }
    this.tree ??= await parseTree(this.page.html);
    return this.tree.root().find(selector).length > 0;
  }
}

async function parseTree(html: string): Promise<CheerioAPI> {
  const { load } = await import('cheerio');
  return load(html, { scriptingEnabled: false });
}

/** Depth is estimated: an end tag closes everything opened since its start tag, and a stray one nothing. */
function isTooIntricate(html: string): boolean {
  const tokens = new Tokenizer(html);
  const open: string[] = [];
  for (let token = tokens.next(); token !== 'eof'; token = tokens.next()) {
    if (tokens.attributeCount > MAX_ATTRIBUTES) return true;
    if ((token !== 'start' && token !== 'end') || NEEDS_NO_END_TAG.has(tokens.name)) continue;
    if (token === 'end') {
      const depth = open.lastIndexOf(tokens.name);
      if (depth >= 0) open.length = depth;
    } else if (!tokens.selfClosed && open.push(tokens.name) > MAX_TREE_DEPTH) {
      return true;
    }
  }
  return false;
}

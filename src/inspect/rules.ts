import type { CheerioAPI } from 'cheerio';
import type { ValidationRule } from '../protocol/settings.ts';
import type { Classification } from './job.ts';
import { collapseSpace, visibleText } from './text.ts';

/** Browsers stop nesting at 512. */
const TREE_LIMITS = { maxDepth: 2000, maxElements: 400_000 };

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
    (await loadTree('<p>')).root().find(value);
    return null;
  } catch (error) {
    return `"${value}" is not a CSS selector: ${(error as Error).message.trim()}.`;
  }
}

/** Tests one page against a target's rules, reading its text and building its tree only when a rule needs them. */
export class RuleCheck {
  /** Names a rule that could not be tested and was skipped. */
  problem: string | null = null;
  private text: string | undefined;
  private tree: CheerioAPI | undefined;

  constructor(
    private readonly rules: ValidationRule[],
    /** `sizeBytes` is after content decoding. */
    private readonly page: { html: string; title: string | null; sizeBytes: number },
  ) {}

  isAccepted(): boolean {
    return this.rules.some((rule) => rule.type === 'accept-text' && this.hasText(String(rule.value)));
  }

  /** The forbid rules go first, because they give the surer verdict. */
  async firstFailure(): Promise<Classification | null> {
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
    this.tree ??= await loadTree(this.page.html);
    return this.tree.root().find(selector).length > 0;
  }
}

async function loadTree(html: string): Promise<CheerioAPI> {
  // cheerio is loaded only for those who have a selector rule.
  return (await import('./tree.ts')).parseTree(html, TREE_LIMITS);
}

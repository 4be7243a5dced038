import { type ComponentProps, type ReactElement, useRef } from 'react';

const START = String.raw`(?:\w+:\/\/)?`;
const HOST = String.raw`(?:\[[^\]]*\]|[^:@/]*)`;
/** The spellings of an address with a password, which is the second group. The first that fits counts. */
const WITH_PASSWORD = [
  String.raw`(${START}${HOST}:(?!\/\/))(.+)(@[^@]+:\d+(?:[/#?,;|].*)?)`,
  String.raw`(${START}${HOST}:\d+[:@][^:]*:)(.+)()`,
  String.raw`(${START}${HOST}:(?!\/\/))(.+)(@[^@]*|:[^:]+:\d+)`,
  // Still being typed: whatever follows the colon is not a port.
  String.raw`(${START}${HOST}:(?!\/\/|\d+(?:[/#]|$)))(.+)()`,
].map((source) => new RegExp(`^${source}$`));

/** A secret's name, such as `${TOKEN}`, is no secret. */
export function dots(secret: string): string {
  return /^\$\{\w+\}$/.test(secret) ? secret : '•'.repeat(secret.length);
}

export function maskPasswords(text: string): string {
  return text.replace(/\S+/g, (word) => {
    const [, start, password, end] = WITH_PASSWORD.map((pattern) => pattern.exec(word)).find(Boolean) ?? [];
    return password ? start + dots(password) + end : word;
  });
}

interface Props extends ComponentProps<'textarea'> {
  value: string;
  /** Must keep the text's length, or the caret will not line up. */
  mask(text: string): string;
}

/** A text box that shows dots in place of its secrets alone, so that the rest can still be read and corrected. */
export function MaskedText({ mask, ...rest }: Props): ReactElement {
  const shown = useRef<HTMLPreElement>(null);
  return (
    <div className="masked-text">
      <textarea
        className="mono"
        wrap="off"
        spellCheck={false}
        autoComplete="off"
        {...rest}
        onScroll={({ currentTarget: { scrollLeft, scrollTop } }) =>
          shown.current?.style.setProperty('translate', `${-scrollLeft}px ${-scrollTop}px`)
        }
      />
      <div aria-hidden>
        <pre ref={shown}>{mask(rest.value)}</pre>
      </div>
    </div>
  );
}

import { type ComponentProps, type ReactElement, useRef } from 'react';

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

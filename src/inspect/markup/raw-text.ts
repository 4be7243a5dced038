const SCRIPT_MARK = /<!(?=--)|-->|<\/?script[\t\n\f\r />]/gi;
const END_TAGS = new Map<string, RegExp>(
  ['title', 'textarea', 'style', 'iframe', 'noembed', 'noframes', 'xmp'].map((name) => [
    name,
    new RegExp(`</${name}[\\t\\n\\f\\r />]`, 'gi'),
  ]),
);

/** Where the content of an element that cannot hold tags ends. */
export function rawTextEnd(input: string, from: number, name: string): number {
  if (name === 'script') return scriptEnd(input, from);
  const endTag = END_TAGS.get(name);
  if (!endTag) return input.length;
  endTag.lastIndex = from;
  return endTag.exec(input)?.index ?? input.length;
}

/** After `<!--` and then `<script`, the next `</script>` belongs to the script's text. */
function scriptEnd(input: string, from: number): number {
  let state: 'plain' | 'escaped' | 'double-escaped' = 'plain';
  SCRIPT_MARK.lastIndex = from;
  for (let mark = SCRIPT_MARK.exec(input); mark; mark = SCRIPT_MARK.exec(input)) {
    const second = mark[0][1];
    if (second === '-') state = 'plain';
    else if (second === '!') state = state === 'plain' ? 'escaped' : state;
    else if (second !== '/') state = state === 'escaped' ? 'double-escaped' : state;
    else if (state === 'double-escaped') state = 'escaped';
    else return mark.index;
  }
  return input.length;
}

import { expect, test } from 'vitest';
import { visibleText } from '../../src/inspect/text.ts';

test.each([
  ['<title>T</title><h1>A &amp;\n B</h1><p>c<b>d</b> <i>e</i><br>f&nbsp;g', 'A & B\ncd e\nf g'],
  ['<style>a{}</style><script>1<2</script><template><p>x</template><!-- y -->z', 'z'],
  ['<ul><li>a<li>b</ul><pre>c\n  d</pre>1 < 2', 'a\nb\nc\nd\n1 < 2'],
])('%j', (html, text) => {
  expect(visibleText(html)).toBe(text);
});

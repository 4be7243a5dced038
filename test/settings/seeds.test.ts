import fc from 'fast-check';
import iconv from 'iconv-lite';
import { describe, expect, it } from 'vitest';
import { parseSeedUrl } from '../../src/settings/seed-url.ts';
import { SeedReader } from '../../src/settings/seeds.ts';
import { decodeTextFile } from '../../src/settings/text-file.ts';

const readSeeds = (text: string) => new SeedReader().read(text, true);

describe('decodeTextFile', () => {
  const text = 'Café – “menu”\nhttps://bücher.example/\n';

  it.each([
    ['utf-8', false],
    ['utf-8', true],
    ['utf-16le', true],
    ['utf-16be', true],
  ] as const)('reads %s (byte-order mark: %s)', (encoding, addBOM) => {
    expect(decodeTextFile(iconv.encode(text, encoding, { addBOM }))).toBe(text);
  });

  it.each(['utf-16le', 'utf-16be', 'utf-32'])(
    'asks for UTF-8 in place of unmarked UTF-16 or UTF-32: %s',
    (encoding) => {
      expect(() => decodeTextFile(iconv.encode(text, encoding))).toThrow(/Save it as text in UTF-8/);
    },
  );

  it('takes the ASCII addresses of a Windows-1252 list, and names each line that has another', () => {
    const list = 'name;url\nCafé;example.com\nBücher;bücher.example\nZoë;https://example.org/zoë';
    const reason = expect.stringMatching(/Save the file as UTF-8/);
    expect(readSeeds(decodeTextFile(iconv.encode(list, 'windows-1252')))).toMatchObject({
      urls: ['https://example.com/'],
      problems: [
        { line: 3, reason },
        { line: 4, reason },
      ],
    });
  });

  it('normalises line ends', () => {
    expect(decodeTextFile(Buffer.from('a\r\nb\rc\r\r\nd\n\x1A'))).toBe('a\nb\nc\nd\n');
    expect(decodeTextFile(new Uint8Array())).toBe('');
  });

  it.each([
    ['PK\x03\x04\x14\0', /\.xlsx.*Save it as CSV/],
    ['\xD0\xCF\x11\xE0\xA1', /\.xls .*Save it as CSV/],
    ['\x1F\x8B\x08', /gunzip/],
    ['{\\rtf1\\ansi', /RTF.*plain text/],
    ['\x89PNG\r\n\x1A\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01', /binary.*Save it as text/],
  ])('names the cause and the fix for a binary file', (bytes, message) => {
    expect(() => decodeTextFile(Buffer.from(bytes, 'latin1'))).toThrow(message);
  });
});

describe('parseSeedUrl', () => {
  it.each([
    [' Example.COM ', 'https://example.com/'],
    ['example.com:8443/a?b=1#c', 'https://example.com:8443/a?b=1'],
    ['HTTP://example.com:80/a b#', 'http://example.com/a%20b'],
    ['//example.com/a', 'https://example.com/a'],
    ['https:/example.com', 'https://example.com/'],
    ['example.com/@page', 'https://example.com/@page'],
    ['\u200Bbücher.example/ü', 'https://xn--bcher-kva.example/%C3%BC'],
    ['localhost', 'http://localhost/'],
    ['localhost:443', 'http://localhost:443/'],
    ['shop.localhost:8080', 'http://shop.localhost:8080/'],
    ['127.8.0.1:3000/a', 'http://127.8.0.1:3000/a'],
    ['[::1]:3000', 'http://[::1]:3000/'],
    ['https://localhost', 'https://localhost/'],
    ['localhost.example.com', 'https://localhost.example.com/'],
    ['127.example.com', 'https://127.example.com/'],
    ['http://intranet', 'http://intranet/'],
  ])('reads %s', (text, url) => expect(parseSeedUrl(text)).toEqual({ url }));

  it.each([
    ['', /empty/],
    ['ftp://example.com', /not ftp/],
    ['htps://example.com', /not htps/],
    ['http//example.com', /mistyped/],
    ['https://https://example.com', /mistyped/],
    ['https://', /no host/],
    ['example.com:99999', /65535/],
    ['https://a..example', /not valid/],
    ['3.5', /number/],
    ['news', /http:\/\//],
    ['info@example.com', /e-mail/],
    ['C:\\seeds.txt', /path/],
  ])('refuses %s', (text, message) => expect(parseSeedUrl(text)).toEqual({ problem: expect.stringMatching(message) }));
});

describe('readSeeds', () => {
  const urls = ['https://example.com/', 'https://example.org/a'];

  it.each([
    ['a plain list', 'example.com\r\n\r\n  https://example.org/a#top \rhttps://EXAMPLE.com'],
    ['comments', '# https://no.example\nexample.com # not no.example\n// no\n; no\nexample.org/a'],
    ['titles', 'Pages to save from example.net\n=====\nURL\nexample.com\n\nOthers:\nexample.org/a'],
    ['one line', 'https://example.com https://example.org/a'],
    ['one line with commas', 'https://example.com/,https://example.org/a,'],
    ['bare names on one line', 'example.com; example.org/a'],
    ['bare names without spaces', 'example.com,example.org/a'],
    ['prose', 'See https://example.com, and (https://example.org/a).'],
    ['labels', 'example.com the main site\nSecond site: example.org/a'],
    ['bullets', '- <https://example.com>\n2. [The other](https://example.org/a)'],
    ['quotes', '"example.com"\n“https://example.org/a”'],
    ['a JSON array', '[\n "https://example.com",\n "https://example.org/a"\n]'],
    ['HTML', '<a href="https://example.com">One</a>\n<loc>https://example.org/a</loc>'],
    ['a header', 'Name,URL,Score\nBooking.com,example.com,3.5\nnotes.md,example.org/a,1.2.2026'],
    ['no header', 'One;a@example.net;example.com;report.pdf\nTwo;b@example.net;example.org/a;notes.zip'],
    ['no header, address first', 'https://example.com/,news\nhttps://example.org/a,shop'],
    ['no header, one word each', 'example.com/,a,1\nexample.org/a,b,2\nexample.org/a,c,3'],
    ['a code fence', '```\nexample.com\nexample.org/a\n```'],
    ['a title above a table', 'Seeds, spring 2026\n,,\nid,link,note\n1,example.com,\nShops,,\n2,example.org/a,x'],
    ['tabs', 'Site\tNote\nexample.com\tsee https://no.example\nexample.org/a\t1,5'],
    ['a sep= line', 'sep=;\nexample.com;1\nexample.org/a;2'],
    ['a cell of several lines', 'note,url\n"one,\n""two"" no.example",example.com\nx,"https://example.org/a"'],
    ['a stray quote', 'note,url\n"5 inch,example.com\nx,example.org/a'],
    ['a domain column', 'Domain,Address\nno.example,https://example.com\nno.example,https://example.org/a'],
    ['a referrer column', 'url,found on\nexample.com,https://no.example/\nexample.org/a,https://no.example/'],
    ['a row out of line', 'name,url,note\nOne,example.com,x\nTwo,and more,https://example.org/a,x'],
    ['a Markdown table', '| Name | URL |\n|---|---|\n| One | example.com |\n| Two | example.org/a |'],
    [
      'image and referrer columns',
      'Image URL,URL,Referrer URL\nhttps://no.example/1,example.com,https://no.example/\n,example.org/a,',
    ],
    [
      'a redirect column',
      'Address,Status,Redirect URL\nhttps://example.com/,301,https://no.example/\nhttps://example.org/a,200,',
    ],
    [
      'a logo column',
      'Logo URL,Shop link\nhttps://no.example/1.png,example.com\nhttps://no.example/2.png,example.org/a',
    ],
    ['cells that start with #', 'Tag,URL\n# a comment\n#1 pick,example.com\n"# two",example.org/a'],
    ['a header that starts with #', '#,Other URL,URL\n1,https://no.example/,https://example.com/\n#N/A,,example.org/a'],
    ['no header, and hashtags', '#news,https://example.com/\n#shop,https://example.org/a'],
    ['spaces before quotes', 'name, url, n\n"a, b", "example.com", 1\nc, "example.org/a", 2'],
    ['XHTML', '<html xmlns="http://no.example/x">\n<a href="https://example.com">\n<a href="https://example.org/a">'],
    ['another delimiter in a cell', 'n,url,m\nA&nbsp;B\tc.org,https://example.com/,1\nD,https://example.org/a,2'],
    ['formulas', 'n,url\n1,"=HYPERLINK(""https://example.com"",""One"")"\n2,example.org/a'],
  ])('reads %s', (_, text) => expect(readSeeds(text)).toEqual({ urls, problems: [] }));

  it.each([
    [['https://example.com/map/@51.5,-0.1,12z']],
    [['https://example.com/?a=1,2', 'https://example.org/?a=3,4', 'https://example.net/?a=5,6']],
    [['https://example.com/7,114,1,a.html', 'https://example.com/7,114,2,b.html']],
    [['https://example.com/a;v=1?b=1;c=2', 'https://example.org/?ids=1,2', 'https://example.net/']],
    [['https://example.com/wiki/Tempo_(music)', 'https://example.com/wiki/Inc.', "https://example.com/it's"]],
    [['https://example.com/web/2020/https://example.org/', 'https://example.com/?u=https://example.org/']],
  ])('keeps punctuation inside %j', (list) => {
    expect(readSeeds(list.join('\n'))).toEqual({ urls: list, problems: [] });
    expect(readSeeds(`URL\n${list.join('\n').replace(/^https:\/\//gm, '')}`).urls).toEqual(list);
    expect(readSeeds(`n,url\n${list.map((url) => `1,"${url}"`).join('\n')}`).urls).toEqual(list);
    expect(readSeeds(`n,url\n${list.map((url) => `1,${url}`).join('\n')}`).urls).toEqual(list);
  });

  it('takes rows of equal length for a table, even without a header', () => {
    const pages = ['a', 'b', 'c'].map((name) => `https://example.com/${name}`);
    expect(readSeeds(pages.map((url) => `${url},news,1`).join('\n')).urls).toEqual(pages);
  });

  it.each([
    ['n,url\n1,"example.org/Washington, D.C."', 'Washington,%20D.C.'],
    ['example.org/A - B.pdf', 'A%20-%20B.pdf'],
    ['My list, 2026\nexample.org/?a=1,2', '?a=1,2'],
  ])('keeps the whole address in %j', (text, path) => {
    expect(readSeeds(text)).toEqual({ urls: [`https://example.org/${path}`], problems: [] });
  });

  it('keeps spaces in a file name', () => {
    expect(readSeeds('example.com/annual report 2026.pdf').urls).toEqual([
      'https://example.com/annual%20report%202026.pdf',
    ]);
  });

  it.each(['docs/ final.pdf', 'a  b', 'C #1'])('says so when it ends the cell /%s at its space', (path) => {
    expect(readSeeds(`n,url\n1,"https://example.org/${path}"`)).toMatchObject({
      urls: [`https://example.org/${path.split(' ')[0]}`],
      problems: [{ line: 2, reason: expect.stringContaining('end at the space') }],
    });
  });

  it.each(['n,url\n1,"%"', 'url;n\n%;1', 'n\turl\n1\t%', '"%"', 'URL\n"%"'])(
    'keeps a space in the cell of %j',
    (text) => {
      expect(readSeeds(text.replace('%', 'https://example.org/wiki/New York'))).toEqual({
        urls: ['https://example.org/wiki/New%20York'],
        problems: [],
      });
    },
  );

  it.each([
    ['example.com\nexample.org/a note', 2, /end at the space.*%20/],
    ['n,url\n1,example.com\n2,example.org/a (old)', 3, /end at the space/],
    ['From,To\nhttps://example.com/,https://no.example/\nexample.org/a,no.example/b', 2, /"From".*not from.*"To"/],
    ['a,https://example.com/,https://no.example/\nb,example.org/a,no.example/b', 1, /column 2 only, not from column 3/],
    ['https://example.com/\thttps://no.example/\nexample.org/a\tno.example/b', 1, /not from column 2/],
    ['n,url\n1,example.com\n2,example.org/a - old', 3, /end at the space/],
    ['URL,Image URL\nexample.com,\n,https://no.example/a.png\nexample.org/a,', 3, /no web address/],
    ['n,url\n1,example.com\n# 2,https://no.example/\n3,example.org/a', 3, /starts with #/],
    ['url,n\n#https://no.example/,1\nexample.com,2\nexample.org/a,3', 2, /starts with #/],
  ])('names its doubt about %j', (text, line, reason) => {
    expect(readSeeds(text)).toMatchObject({ urls, problems: [{ line, reason: expect.stringMatching(reason) }] });
  });

  it.each(['\n', ''])('reads the entries of a sitemap, and nothing else in it', (gap) => {
    const sitemap = [
      '<?xml version="1.0"?><urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">',
      '<!-- <url><loc>https://no.example/</loc></url> -->',
      '<url><loc>',
      'https://example.com/?a=1&amp;b=2</loc><image:image><image:loc>https://no.example/a.png</image:loc></image:image></url>',
      '<url><loc><![CDATA[https://example.org/a]]></loc><xhtml:link href="https://no.example/de"/></url></urlset>',
    ].join(gap);
    const [first, second] = ['https://example.com/?a=1&b=2', 'https://example.org/a'];
    expect(readSeeds(sitemap)).toEqual({ urls: [first, second], problems: [] });
    const cut = readSeeds(sitemap.replace(/<!\[CDATA.*/, 'https://example.or'));
    expect([cut.urls, cut.problems[0]?.reason]).toEqual([[first], expect.stringMatching(/cut off/)]);
    expect(readSeeds(`<sitemapindex><sitemap><loc>${second}</loc></sitemap></sitemapindex>`).urls).toEqual([second]);
  });

  it('reports unusable lines by number', () => {
    const { problems } = readSeeds(
      'Title\nftp://example.com\nexample.com\n\nnot a url\n3.5\nreport.pdf\na@example.com',
    );
    expect(problems.map(({ line, text }) => [line, text])).toEqual([
      [2, 'ftp://example.com'],
      [5, 'not a url'],
      [6, '3.5'],
      [7, 'report.pdf'],
      [8, 'a@example.com'],
    ]);
  });

  it('reports unusable rows by the line on which they start', () => {
    const { problems } = readSeeds('name,url,n\n"a\nb",example.com,1\nc,tbd,2\nd,,3');
    expect(problems.map(({ line, text }) => [line, text])).toEqual([
      [4, 'tbd'],
      [5, 'd'],
    ]);
  });

  it('does not take everything for a title when there is no address', () => {
    expect(readSeeds('url\nexample,com').problems).toMatchObject([{ line: 2 }]);
  });

  it.each([
    'https://user:hunter2@example.com/',
    'user:hunter2@example.com',
    'ftp://user:hunter2@example.com',
    'https://hunter2@example.com',
    'https://user:hunter2@x/#,hunter2@example.com',
    'https://user:hunter2 hunter2@example.com',
    'url,n\nexample.org,1\nhttps://user:hunter2,hunter2@example.com,2',
    'url,password\nexample.org,x\ntbd,hunter2',
  ])('never repeats the password in %j', (text) => {
    const result = readSeeds(text);
    expect(result.problems).not.toEqual([]);
    expect(JSON.stringify([result, parseSeedUrl(text)])).not.toContain('hunter2');
  });

  it('reads long lists and long lines', () => {
    const many = Array.from({ length: 50_000 }, (_, n) => `https://example.com/${n}`);
    for (const separator of ['\n', ' ', ',']) expect(readSeeds(many.join(separator)).urls).toHaveLength(50_000);
    for (const junk of ['a', '"', ',', ' ', ':', '/', '(', 'a.'])
      expect(readSeeds(junk.repeat(100_000)).urls).toEqual([]);
  });

  it('returns only normal URLs, whatever it is given', () => {
    const piece = fc.constantFrom(...'https://|example.com|a|/|,|;|\t|"|\n| |#|@|:|(|)|é|1.5|url'.split('|'));
    fc.assert(
      fc.property(fc.string({ unit: piece, maxLength: 40, size: 'max' }), (text) => {
        for (const url of readSeeds(text).urls) expect(parseSeedUrl(url)).toEqual({ url });
      }),
      { seed: 7, numRuns: 2000 },
    );
  });
});

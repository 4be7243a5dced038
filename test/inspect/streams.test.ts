import { describe, expect, test } from 'vitest';
import { crawl, reasons } from '../support/crawl.ts';
import { page, type Reply, redirect, startSite, typed } from '../support/site.ts';
import { SITE, serve } from './support.ts';

async function read(body: string, type: string, maxPlaylistBytes = 1e9, path = '/v/list') {
  const headers: [string, string][] = [['Date', 'Thu, 01 Jan 2026 00:01:41 GMT']];
  const serving = { type, headers, kind: 'requisite', url: SITE + path, limits: { maxPlaylistBytes } } as const;
  const { links, problem } = await serve(body, serving);
  return { files: links.requisites.map((url) => url.replace(`${SITE}/v/`, '')).join(' '), problem };
}

const HLS = 'application/vnd.apple.mpegurl';
const playlist = (...lines: string[]) => ['#EXTM3U', '#EXT-X-VERSION:7', ...lines, ''].join('\r\n');
const segments = (name: string, count: number) =>
  Array.from({ length: count }, (_, index) => `#EXTINF:10.0,\n${name}${index}.ts`).join('\n');

describe('HLS', () => {
  const master = playlist(
    '#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="Deutsch",URI="de.m3u8"',
    '#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="English, US",DEFAULT=YES,URI="en.m3u8"',
    '#EXT-X-STREAM-INF:BANDWIDTH=8000,CODECS="avc1.4d,mp4a.40.2",AUDIO="a"\nlow.m3u8',
    '#EXT-X-STREAM-INF:BANDWIDTH=80000,RESOLUTION=1920x1080,AUDIO="a"\nhigh.m3u8',
    '#EXT-X-STREAM-INF:BANDWIDTH=900000,RESOLUTION=1920x1080,AUDIO="surround"\nhigh.m3u8',
    '#EXT-X-STREAM-INF:BANDWIDTH=16000,RESOLUTION=1280x720,AUDIO="a"\nmoved.m3u8',
    '#EXT-X-STREAM-INF:BANDWIDTH=800,CODECS="mp4a.40.2"\nen.m3u8',
    '#EXT-X-I-FRAME-STREAM-INF:BANDWIDTH=900000,URI="frames.m3u8"',
  );

  async function crawlFilm(source: string, maxPlaylistBytes: number) {
    const site = await startSite((path, { headers }): Reply | string | undefined => {
      const name = /(\w+)\.m3u8/.exec(path)?.[1];
      if (path === '/') return `${page('Film')}<video src="${source}.m3u8"></video>`;
      if (name === 'moved') return redirect('/mid.m3u8');
      if (!name) return path.endsWith('.ts') ? typed('video/mp2t', Buffer.alloc(1000)) : undefined;
      // Longer than the sample that is read of a download.
      const body = name === 'master' ? master : playlist('#\n'.repeat(40_000), segments(name, 3), '#EXT-X-ENDLIST');
      return headers['if-none-match'] ? { status: 304 } : { body, headers: { 'Content-Type': HLS, ETag: '"1"' } };
    });
    const config = { seeds: [site.origin], maxPlaylistBytes, concurrency: 1 };
    const saved = () => [...new Set(site.paths().filter((path) => path.endsWith('.ts')))].sort().join('');
    return { ...(await crawl(config)), config, saved };
  }

  test('the best variant is saved with its sound', async () => {
    expect((await crawlFilm('master', 1e6)).saved()).toBe('/en0.ts/en1.ts/en2.ts/high0.ts/high1.ts/high2.ts');
  });

  test('a lesser one is if only that fits, in the next run too', async () => {
    const { saved, config, dir } = await crawlFilm('master', 70_000);
    await crawl(config, { dir });
    expect(saved()).toBe('/en0.ts/en1.ts/en2.ts/mid0.ts/mid1.ts/mid2.ts');
  });

  test('the least is cut with its sound if none fits, and that is said', async () => {
    const run = await crawlFilm('master', 25_000);
    expect(run.saved()).toBe('/en0.ts/en1.ts/low0.ts/low1.ts');
    expect((await reasons(run, 'done'))['/low.m3u8']).toMatch(/maxPlaylistBytes.*first 20 s of its 30 s/);
  });

  test('a stream that states no size stops when its bytes reach the limit', async () => {
    const run = await crawlFilm('low', 1000);
    expect(run.saved()).toBe('/low0.ts');
    expect((await reasons(run, 'skipped'))['/low2.ts']).toContain('maxPlaylistBytes');
  });

  test('a live playlist yields its keys, initialization and present segments', async () => {
    const live = playlist(
      '#EXT-X-DEFINE:NAME="t",VALUE="7"',
      '#EXT-X-KEY:METHOD=AES-128,URI="key?t={$t}"',
      '#EXT-X-KEY:METHOD=SAMPLE-AES,URI="licence",KEYFORMAT="com.example"',
      '#EXT-X-MAP:URI="init.mp4"',
      '#EXT-X-GAP',
      segments('s', 3),
    );
    expect(await read(`\ufeff${live}`, 'application/octet-stream', 1e9, '/v/a.m3u8?x')).toEqual({
      files: 'key?t=7 init.mp4 s1.ts s2.ts',
      problem: expect.stringContaining('live'),
    });
  });

  test('byte ranges give the size of their one file', async () => {
    const ranges = ['600@0', '400'].map((range) => `#EXTINF:5,\n#EXT-X-BYTERANGE:${range}\nall.ts`);
    const body = playlist(...ranges, '#EXT-X-ENDLIST');
    expect(await read(body, 'audio/x-mpegurl', 1000)).toEqual({ files: 'all.ts', problem: null });
    expect(await read(body, 'text/plain', 999)).toEqual({ files: '', problem: expect.stringContaining('not saved') });
  });
});

describe('DASH', () => {
  const dash = (inside: string, maxBytes?: number, attributes = 'mediaPresentationDuration="PT0H0M25S"') =>
    read(`<?xml version="1.0"?><MPD ${attributes}>${inside}</MPD>`, 'application/dash+xml', maxBytes);
  const template = `<SegmentTemplate timescale="1000" duration="10000" initialization="$RepresentationID$i"
    media="$RepresentationID$$Number%02d$"/>`;
  const film = `<Period>${template}
    <AdaptationSet mimeType="video/mp4"><Representation id="lo" bandwidth="800"/><Representation id="hi" bandwidth="8000"/></AdaptationSet>
    <AdaptationSet contentType="audio"><Representation id="de" bandwidth="80"/></AdaptationSet>
    <AdaptationSet contentType="audio"><Role value="main"/><Representation id="en" bandwidth="80"/></AdaptationSet>
    <AdaptationSet contentType="image"><Representation id="tiles" bandwidth="8"/></AdaptationSet></Period>`;
  const video = (inside: string) =>
    `<Period><AdaptationSet><Representation id="v" bandwidth="800">${inside}</Representation></AdaptationSet></Period>`;

  test('the best picture that fits is saved with the main sound', async () => {
    expect(await dash(film)).toEqual({ files: 'hii eni hi01 en01 hi02 en02 hi03 en03', problem: null });
    expect(await dash(film, 2750)).toEqual({ files: 'loi eni lo01 en01 lo02 en02 lo03 en03', problem: null });
    expect(await dash(film, 1500)).toEqual({
      files: 'loi eni lo01 en01',
      problem: expect.stringContaining('first 10 s'),
    });
  });

  test('timelines, lists and single files are read under their bases', async () => {
    const timeline = `<SegmentTemplate media="$Time$?a&amp;n=$Number$" startNumber="0" timescale="10000000"
      presentationTimeOffset="17000000000000001"><SegmentTimeline><S t="17000000000000001" d="50000000" r="1"/>
      <S d="100000000" r="-1"/></SegmentTimeline></SegmentTemplate>`;
    expect((await dash(video(timeline))).files).toBe(
      ['000', '050', '100', '200'].map((time, index) => `17000000${time}000001?a&n=${index}`).join(' '),
    );
    const list =
      '<SegmentList><Initialization sourceURL="i"/><SegmentURL media="a"/><SegmentURL media="b"/></SegmentList>';
    expect((await dash(`<BaseURL>x/</BaseURL>${video(`<BaseURL>y/</BaseURL>${list}`)}`)).files).toBe(
      'x/y/i x/y/a x/y/b',
    );
    expect((await dash(video('<BaseURL>all.mp4</BaseURL><SegmentBase indexRange="0-9"/>'))).files).toBe('all.mp4');
  });

  test('a live stream yields its last half minute, and an endless one is bounded', async () => {
    const live = await dash(video(template), undefined, 'type="dynamic" availabilityStartTime="2026-01-01T00:00:00"');
    expect(live).toEqual({ files: 'vi v08 v09 v10', problem: expect.stringContaining('live') });
    const endless = video('<SegmentTemplate media="same" duration="1" timescale="1000000000000"/>');
    expect(await dash(endless)).toEqual({ files: 'same', problem: expect.stringContaining('maxLinksPerPage') });
  });
});

test("a web app's manifest yields its icons", async () => {
  const manifest = JSON.stringify({
    icons: [{ src: 'a.png' }, null, { src: 1 }],
    shortcuts: [{ icons: [{ src: 'b.png' }] }],
  });
  expect((await read(manifest, 'application/manifest+json')).files).toBe('a.png b.png');
  expect((await read(manifest, 'application/octet-stream', 1, '/v/site.webmanifest')).files).toBe('a.png b.png');
  expect(await read('{"icons":', 'application/json', 1, '/v/manifest.json')).toEqual({ files: '', problem: null });
});

/** What all practice sites share. Each sets the colours and fonts, and adds its own layout. */
export const BASE_STYLE = `
:root {
  --sans: Inter, system-ui, -apple-system, "Segoe UI", "Hiragino Sans", "Noto Sans CJK JP", sans-serif;
  --serif: "Iowan Old Style", "Palatino Linotype", Palatino, P052, Georgia, serif;
  --mono: ui-monospace, "SF Mono", Consolas, "DejaVu Sans Mono", monospace;
}
* { box-sizing: border-box; }
body { margin: 0; min-height: 100vh; display: flex; flex-direction: column; background: var(--paper); color: var(--ink); font: 16px/1.6 var(--sans); }
a { color: inherit; text-decoration: none; }
a:hover, p a { color: var(--accent); }
p a:hover { text-decoration: underline; }
img { display: block; max-width: 100%; height: auto; }
h1, h2, h3 { margin: 0 0 .5em; font-family: var(--display, inherit); line-height: 1.15; text-wrap: balance; }
h1 { font-size: clamp(28px, 4vw, 42px); }
h2 { font-size: 24px; }
p { margin: 0 0 1em; }
table { width: 100%; border-collapse: collapse; font-size: 14px; }
th, td { padding: 9px 12px 9px 0; border-bottom: 1px solid var(--line); text-align: left; vertical-align: top; }
th { color: var(--muted); font-weight: 500; }
.wrap { width: min(1120px, 100% - 56px); margin-inline: auto; }
main.wrap { flex: 1; padding: 40px 0 64px; }
.masthead .wrap { display: flex; flex-wrap: wrap; align-items: center; justify-content: space-between; gap: 12px 32px; padding: 18px 0; }
.masthead nav { display: flex; flex-wrap: wrap; gap: 6px 24px; font-size: 14px; font-weight: 500; }
.masthead [aria-current] { text-decoration: underline 2px var(--accent); text-underline-offset: 7px; }
.brand { display: flex; align-items: center; gap: 10px; font: 700 21px/1.1 var(--display, var(--sans)); }
footer { border-top: 1px solid var(--line); color: var(--muted); font-size: 13px; }
footer .wrap { display: flex; flex-wrap: wrap; justify-content: space-between; gap: 0 48px; padding: 28px 0 20px; }
footer p { max-width: 560px; }
footer b { display: block; color: var(--ink); }
.kicker { display: block; margin-bottom: 10px; color: var(--accent); font: 600 12px/1.4 var(--sans); letter-spacing: .09em; text-transform: uppercase; }
.lead { max-width: 680px; color: var(--muted); font-size: 18px; }
.meta { color: var(--muted); font: 13px/1.5 var(--sans); }
.button { display: inline-block; padding: 11px 24px; border-radius: var(--radius, 6px); background: var(--accent); color: var(--paper); font: 600 15px/1.5 var(--sans); }
.button:hover { color: var(--paper); filter: brightness(1.1); }
.grid { display: grid; grid-template-columns: repeat(auto-fill, minmax(var(--card, 230px), 1fr)); gap: 32px 24px; margin-top: 24px; }
.split { display: grid; grid-template-columns: var(--columns, 1fr 1fr); gap: 32px 56px; align-items: start; }
.split > * { min-width: 0; }
.card .meta { display: block; margin-top: 2px; }
.more { margin-top: 56px; }
.pager { display: flex; flex-wrap: wrap; justify-content: center; gap: 6px; margin-top: 40px; font: 14px/34px var(--sans); }
.pager > * { min-width: 36px; border: 1px solid var(--line); border-radius: var(--radius, 6px); text-align: center; }
.pager b { border-color: var(--accent); background: var(--accent); color: var(--paper); }
.notice { max-width: 520px; margin: 80px auto; text-align: center; }
@media (max-width: 760px) { .split { grid-template-columns: 1fr; } }
`;

/** Stands in for the interstitials of bot-protection services. Like theirs, it differs by one reference each time. */
export function challengePage(host: string, reference: string): string {
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="robots" content="noindex, nofollow">
<title>Checking your browser</title>
<style>
body { margin: 0; min-height: 100vh; display: grid; place-content: center; background: #f6f7f9; color: #1f2733; font: 16px/1.6 Inter, system-ui, sans-serif; }
main { max-width: 480px; padding: 24px; }
h1 { margin: 0; font-size: 28px; }
label { display: flex; align-items: center; gap: 14px; margin: 24px 0; padding: 20px; border: 1px solid #d3d8e0; border-radius: 6px; background: #fff; }
input { width: 24px; height: 24px; margin: 0; }
small { color: #667085; }
</style>
</head>
<body>
<main>
<h1>Checking your browser</h1>
<p>${host} needs to review the security of your connection before you continue.</p>
<label><input type="checkbox" disabled>Verify you are human</label>
<small>Reference ${reference}</small>
</main>
</body>
</html>
`;
}

import { deflateSync } from 'node:zlib';

const LATIN = '/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding';
/** Not embedded and with no table to Unicode, so that its text can be read only through Adobe's character maps. */
const JAPANESE = `/Subtype/Type0/BaseFont/HeiseiMin-W3/Encoding/UniJIS-UCS2-H/DescendantFonts[<</Type/Font/Subtype/CIDFontType0
  /BaseFont/HeiseiMin-W3/CIDSystemInfo<</Registry(Adobe)/Ordering(Japan1)/Supplement 2>>
  /FontDescriptor<</Type/FontDescriptor/FontName/HeiseiMin-W3/Flags 6>>>>]`;

/** A PDF of one page with these lines, compressed. */
export function pdf(...lines: string[]) {
  const shown = lines.map((line) =>
    /^[ -~]*$/.test(line)
      ? `/L 12 Tf (${line}) '`
      : `/J 12 Tf <${Buffer.from(line, 'utf16le').swap16().toString('hex')}> '`,
  );
  const content = deflateSync(`BT 14 TL 50 750 Td ${shown.join('\n')} ET`).toString('latin1');
  const objects = [
    '<</Type/Catalog/Pages 2 0 R>>',
    '<</Type/Pages/Kids[3 0 R]/Count 1>>',
    `<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents 4 0 R
      /Resources<</Font<</L<</Type/Font${LATIN}>>/J<</Type/Font${JAPANESE}>>>>>>>>`,
    `<</Length ${content.length}/Filter/FlateDecode>>\nstream\n${content}\nendstream`,
  ];
  let [file, index] = ['%PDF-1.4\n', 'xref\n0 5\n0000000000 65535 f \n'];
  for (const [number, object] of objects.entries()) {
    index += `${String(file.length).padStart(10, '0')} 00000 n \n`;
    file += `${number + 1} 0 obj\n${object}\nendobj\n`;
  }
  return Buffer.from(`${file}${index}trailer\n<</Size 5/Root 1 0 R>>\nstartxref\n${file.length}\n%%EOF\n`, 'latin1');
}

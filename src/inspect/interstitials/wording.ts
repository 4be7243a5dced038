export type RefusalVerdict = 'challenge' | 'blocked' | 'throttled';

/*
 * The patterns see one lower-case sentence at a time and must match from its start. That is what tells an interstitial,
 * which addresses its reader, from a page that talks about interstitials.
 */
const opening = (...patterns: string[]): RegExp => new RegExp(`^(?:${patterns.join('|')})`);

const YOU_ARE = "(?:that )?you(?: are|'re)";
const HUMAN = '(?:(?:a |an actual |a real )?(?:human|person)|not (?:a |an )?(?:ro)?bot|not automated)';
const WE_MUST = '(?:we (?:just )?(?:need|have|want) to |we must |help us |you (?:must|need to|have to) )?';
const PURPOSE = '(?:(?:to continue|to proceed|before (?:you continue|continuing|proceeding)|sorry|oops),? )?';
const LEAD = `${PURPOSE}${WE_MUST}(?:please,? )?`;

const CHALLENGE = opening(
  `${LEAD}(?:verify|confirm|prove|show us|make sure|check|verifying|confirming|checking|making sure) (?:if |whether )?${YOU_ARE} ${HUMAN}`,
  `${LEAD}(?:press (?:&|and) hold|click|tick|check|slide|drag|solve|complete|type|enter|select)\\b.{0,70}\\b(?:verify|confirm|prove|show|know) ${YOU_ARE} ${HUMAN}`,
  `${LEAD}(?:complete|solve|pass) (?:the|this|a) (?:following )?(?:security check|(?:security )?challenge|captcha|verification|puzzle)(?: below)? (?:to|before) (?:continu|proceed|access)`,
  `${LEAD}(?:complete|solve) (?:the|this) (?:security check|captcha)(?: below)?$`,
  `${LEAD}(?:enter|type) the characters you see`,
  'are you (?:a )?(?:human|robot|bot)$',
  '(?:human|bot|browser|anti-bot) (?:verification|check)(?: required| in progress)?$|robot check$|captcha required$',
  "(?:we are |we're )?(?:checking|verifying|validating) your browser",
  'checking (?:if |that )?the site connection is secure|performing security verification',
  "(?:please wait|hold on|one moment|just a moment)\\b.{0,30}\\b(?:verify|check|validate|ensure|verifying|checking) (?:that )?(?:your browser|your connection|the security|you are|you're)",
  'please wait while your (?:request|browser) is being (?:verified|checked)',
  '(?:please )?enable javascript and cookies to continue',
  "(?:our systems? (?:have |has )?|we(?:'ve| have)? )(?:detected|noticed) (?:some )?(?:unusual|suspicious|automated) (?:traffic|activity|requests) (?:coming )?from your (?:computer|network|ip|device|connection|browser)",
  '(?:unusual|suspicious|automated) traffic (?:detected|from your)',
  // German, Dutch
  '(?:bitte )?(?:bestätigen|beweisen|verifizieren) sie(?: bitte)?,? dass sie (?:ein mensch|kein (?:ro)?bot)',
  '(?:bitte )?bestätige,? dass du (?:ein mensch|kein (?:ro)?bot)',
  'sind sie ein (?:mensch|roboter)$|ihr browser wird (?:über|ge)prüft|überprüfung ihres browsers',
  '(?:bevestig|verifieer) dat (?:je|u) (?:een mens|geen robot)',
  // French, Spanish, Portuguese, Italian
  "(?:veuillez |merci de )?(?:confirme[rz]|vérifie[rz]|prouve[rz]|nous vérifions) que vous (?:êtes (?:bien )?(?:un )?humain|n'êtes pas un robot)",
  'vérification de votre navigateur|êtes-vous un (?:robot|humain)$',
  '(?:por favor,? )?(?:verifi(?:ca|que|cando)|confirm[ae]|demuestr[ae]) que (?:usted )?(?:(?:eres|es) (?:un )?(?:ser )?humano|no (?:eres|es) un robot)',
  '(?:comprobando|verificando) (?:tu|su|o seu|seu) navegador',
  '(?:por favor,? )?(?:confirme|verifique|prove) (?:que|se) (?:você )?(?:é (?:um )?humano|não é um rob)',
  '(?:verifica|conferma|dimostra) (?:di (?:essere (?:un essere )?umano|non essere un robot)|che (?:sei umano|non sei un robot))',
  // Polish, Turkish, Russian, Ukrainian, Arabic
  'potwierdź,? że (?:jesteś człowiekiem|nie jesteś robotem)',
  '(?:lütfen )?(?:insan olduğunuzu|robot olmadığınızı) doğrula',
  '(?:пожалуйста,? )?подтвердите,? что (?:вы (?:не робот|человек)|запросы отправляли вы)|вы не робот$|проверка (?:вашего )?браузера',
  'підтвердіть,? що ви (?:не робот|людина)',
  '(?:يرجى )?(?:التحقق|تحقق|تأكيد) (?:من )?أنك (?:إنسان|لست روبوت)',
  // Japanese, Chinese, Korean
  '(?:あなたが)?(?:人間である|ロボットでは?ない)ことを(?:確認|証明)(?:して|します)|ブラウザー?を確認(?:しています|中)',
  '(?:请|請|正在)(?:验证|驗證|确认|確認)[您你](?:是否)?(?:是真人|是人类|是人類|不是机器人|不是機器人)',
  '[请請]完成(?:下[方列])?(?:安全|人机|人機)?(?:验证|驗證)|正在(?:检查|檢查)[您你]的(?:浏览器|瀏覽器)|人机验证$',
  '(?:사람인지|로봇이 아님을|로봇이 아닌지) ?(?:확인|증명)',
);

const BLOCK = opening(
  "(?:sorry,? )?you(?: have|'ve) been (?:temporarily )?(?:blocked|banned)(?:$| by| from accessing)",
  '(?:sorry,? )?your (?:ip(?: address)?|request|access(?: to this (?:site|website|service))?)(?: \\(?[\\d.:a-f]{7,40}\\)?)? (?:has been|was|is) (?:temporarily )?(?:blocked|banned|blacklisted|limited)',
  '(?:this |the )?request (?:was |has been )?blocked(?:$| by)',
  'access to this (?:page|site|website) has been (?:denied|blocked)',
  'access (?:denied|blocked)\\b.{0,60}\\b(?:automated|bots?|scraping|firewall)\\b',
  'ihre ip(?:-adresse)? wurde (?:gesperrt|blockiert)|votre (?:adresse )?ip a été bloquée|vous avez été bloqué',
  '(?:tu|su) (?:dirección )?ip ha sido bloqueada|ваш ip(?:-адрес)? заблокирован',
  '[您你]的(?:ip|访问|请求)已?被(?:封禁|拦截|阻止)|アクセスがブロックされました',
);

const THROTTLE = opening(
  '(?:error )?(?:429 )?too many requests(?:$|,| from your)|rate limit exceeded(?:$|,)',
  "you(?: are|'re) (?:being rate.limited|(?:sending|making) (?:too many requests|requests too)|(?:going|browsing) too fast)",
  "you(?: have|'ve) (?:sent|made) too many requests",
  'zu viele anfragen$|trop de requêtes$|demasiadas solicitudes$|слишком много запросов$',
  '[您你]?的?(?:访问|请求)过于频繁|アクセスが集中して',
);

/** Interstitials use these as headings, but so do loading screens and ordinary pages. */
const VAGUE_HEADING = new RegExp(
  `^(?:${[
    'just a (?:moment|second)|one (?:moment|more step)(?:,? please)?|please wait|attention required|captcha|access denied',
    'security (?:check(?:point)?|verification)|verification(?: required)?|ddos protection|pardon our interruption',
    'einen moment(?: bitte)?|nur einen moment|sicherheits(?:über)?prüfung|un (?:instant|momento)|um momento',
    'один момент|しばらくお待ちください|请稍候|請稍候|安全验证|잠시만 기다리십시오',
  ].join('|')})$`,
);

const HINT =
  /verif|captcha|robot|\bbots?\b|human|\bwait|moment|challenge|denied|blocked|too many|slow down|rate.limit|try again|unusual|suspicious|security check|checking|your browser|waiting room|überprüf|warten|vérifi|patient|esper[ae]|провер|робот|подожд|確認|お待ち|验证|驗證|稍候|확인/;

export function sentencesOf(line: string): string[] {
  return line
    .toLowerCase()
    .replaceAll('’', "'")
    .split(/[.!?…](?=\s|$)|[。！？]| [|–—·-] /)
    .map((sentence) => sentence.replace(/^[\s¿¡]+|[\s.!?…]{1,8}$/g, ''))
    .filter((sentence) => sentence !== '');
}

export function verdictOfSentence(sentence: string): RefusalVerdict | null {
  if (CHALLENGE.test(sentence)) return 'challenge';
  if (BLOCK.test(sentence)) return 'blocked';
  return THROTTLE.test(sentence) ? 'throttled' : null;
}

export function isVagueHeading(sentence: string): boolean {
  return VAGUE_HEADING.test(sentence);
}

export function isInterstitialTitle(title: string): boolean {
  return sentencesOf(title).some((sentence) => isVagueHeading(sentence) || verdictOfSentence(sentence) !== null);
}

/** Far too loose for a verdict. It only adds weight when many URLs return the same page. */
export function hintsAtInterstitial(text: string): boolean {
  return HINT.test(text.toLowerCase());
}

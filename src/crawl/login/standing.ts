// How a page shows whether its reader is signed in.

export const SIGN_OUT_URL =
  /[/=:?&_-](?:user)?(?:log|sign)[-_]?o(?:ut|ff)(?![a-z-])|\/(?:abmelden|deconnexion|uitloggen)\b/i;

export interface Standing {
  offersSignOut: boolean;
  showsUser: boolean;
  /** By a form or a link. */
  offersSignIn: boolean;
}

/** A page that is fetched again to see whether the session still holds, with what it showed when it did. */
export interface Witness {
  url: string;
  standing: Standing;
  /** It is known to be closed to a visitor. */
  isPrivate: boolean;
}

export interface Check {
  session: 'holds' | 'lapsed' | 'unknown';
  /** The site offers visitors to sign in, and not members, which tells their pages apart. */
  invitesVisitors?: boolean;
}

/** `now` is null if the page did not come: it redirected, or was refused. */
export function sessionBy({ standing: before, isPrivate }: Witness, now: Standing | null): Check['session'] {
  if (!now) return 'lapsed';
  if (before.offersSignOut) return now.offersSignOut ? 'holds' : 'lapsed';
  if ((before.showsUser && !now.showsUser) || (now.offersSignIn && !before.offersSignIn)) return 'lapsed';
  return before.showsUser || isPrivate ? 'holds' : 'unknown';
}

/* Hides what looks like a credential in text that others have written. Pure. */
#pragma once

/* Masks the login of a URL, and the value in "password=..." and its like. The caller owns the
 * result. */
char *mask_credentials(const char *text);

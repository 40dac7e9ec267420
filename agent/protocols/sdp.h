/* The little of a stream's description (SDP) that it takes to play it. No I/O. */
#pragma once

/* The URL of its first video track, or else of its first track; NULL if it has none.
 * The caller owns the result. */
char *sdp_track_url(const char *description, const char *base_url);

#include "agent/protocols/opcua/application.h"

#include <stdlib.h>

void take_application(struct cursor *cursor, struct application *ret)
{
    ret->uri = take_string(cursor);
    skip_string(cursor); /* product URI */
    ret->name = take_localized_text(cursor);
    ret->type = take_uint32(cursor);
    skip_string(cursor); /* gateway */
    skip_string(cursor); /* discovery profile */

    for (uint32_t urls = take_count(cursor); urls > 0 && !cursor->is_broken; urls--) {
        cleanup_free char *url = take_string(cursor);
        strlist_add(&ret->discovery_urls, url);
    }
}

void application_done(struct application *application)
{
    free(application->uri);
    free(application->name);
    strlist_done(&application->discovery_urls);
}

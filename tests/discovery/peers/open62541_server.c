/* An OPC UA server on open62541, with its defaults:
 *
 *   open62541_server PORT NAME [discovery]
 */

#include <open62541/server.h>
#include <open62541/server_config_default.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void describe(UA_ApplicationDescription *application, const char *name)
{
    UA_LocalizedText_clear(&application->applicationName);
    application->applicationName = UA_LOCALIZEDTEXT_ALLOC("en", name);
    UA_String_clear(&application->applicationUri);
    application->applicationUri = UA_STRING_ALLOC(name);
}

int main(int argc, char **argv)
{
    UA_ServerConfig config = { 0 };
    bool is_discovery_server = argc > 3 && strcmp(argv[3], "discovery") == 0;

    UA_ServerConfig_setMinimal(&config, (UA_UInt16)atoi(argv[1]), NULL);
    describe(&config.applicationDescription, argv[2]);
    config.tcpReuseAddr = true;
    if (is_discovery_server)
        config.applicationDescription.applicationType = UA_APPLICATIONTYPE_DISCOVERYSERVER;

    UA_Server *server = UA_Server_newWithConfig(&config);
    if (UA_Server_run_startup(server) != UA_STATUSCODE_GOOD)
        return EXIT_FAILURE;

    puts("ready");
    fflush(stdout);
    for (;;)
        UA_Server_run_iterate(server, true);
}

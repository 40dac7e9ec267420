#include "agent/discovery/mqtt/trust.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "common/base/text.h"
#include "common/net/dialer.h"

static int note_objection(int is_trusted, X509_STORE_CTX *chain)
{
    const SSL *session = X509_STORE_CTX_get_ex_data(chain, SSL_get_ex_data_X509_STORE_CTX_idx());
    struct mqtt_trust *trust = SSL_CTX_get_app_data(SSL_get_SSL_CTX(session));

    if (!is_trusted)
        trust->objection = X509_verify_cert_error_string(X509_STORE_CTX_get_error(chain));
    return is_trusted;
}

/* The only moment between libmosquitto's naming of the server and the first message. */
static void name_server(const SSL *session, int where, int result)
{
    const struct mqtt_trust *trust = SSL_CTX_get_app_data(SSL_get_SSL_CTX(session));
    char *name = host_is_address(trust->host) ? NULL : (char *)trust->host;

    if ((where & SSL_CB_HANDSHAKE_START) && SSL_in_before(session))
        SSL_set_tlsext_host_name((SSL *)session, name);
}

static int add_authorities(SSL_CTX *context, const char *pem, struct error *err)
{
    BIO *text = must_exist(BIO_new_mem_buf(text_without_byte_order_mark(pem), -1));
    size_t count = 0;

    for (X509 *each = PEM_read_bio_X509(text, NULL, NULL, NULL); each;
         each = PEM_read_bio_X509(text, NULL, NULL, NULL)) {
        X509_STORE_add_cert(SSL_CTX_get_cert_store(context), each);
        X509_free(each);
        count++;
    }
    BIO_free(text);
    ERR_clear_error();
    return count > 0 ? 0 : error_set(err, "the discovery property ca holds no certificate in PEM");
}

int mqtt_trust_init(struct mqtt_trust *ret, const char *host, const char *authorities,
                    struct error *err)
{
    SSL_CTX *context = must_exist(SSL_CTX_new(TLS_client_method()));
    X509_VERIFY_PARAM *demands = SSL_CTX_get0_param(context);

    *ret = (struct mqtt_trust){ context, host };
    SSL_CTX_set_app_data(context, ret);
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, note_objection);
    SSL_CTX_set_info_callback(context, name_server);

    if (!(host_is_address(host) ? X509_VERIFY_PARAM_set1_ip_asc(demands, host)
                                : X509_VERIFY_PARAM_set1_host(demands, host, 0)))
        return error_set(err, "no certificate can be checked against the host in url");
    if (authorities)
        return add_authorities(context, authorities, err);

    SSL_CTX_set_default_verify_paths(context);
    return 0;
}

void mqtt_trust_done(struct mqtt_trust *trust)
{
    SSL_CTX_free(trust->context);
}

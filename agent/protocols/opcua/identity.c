#include "agent/protocols/opcua/identity.h"

#include <openssl/err.h>
#include <openssl/rsa.h>
#include <openssl/x509.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "agent/protocols/opcua/channel.h"
#include "common/base/text.h"

#define TOKEN_ANONYMOUS 0
#define TOKEN_USER_NAME 1

/* The ids of their binary encodings. */
#define ANONYMOUS_TOKEN_ID 321
#define USER_NAME_TOKEN_ID 324

#define XML_ENCRYPTION "http://www.w3.org/2001/04/xmlenc#"

/* From the weakest to the safest. */
static const struct encryption {
    const char *policy;
    const char *algorithm;
    int padding;
    size_t padding_bytes;
    const EVP_MD *(*digest)(void);
} encryptions[] = {
    { "" },
    { SECURITY_POLICIES "None" },
    { SECURITY_POLICIES "Basic128Rsa15", XML_ENCRYPTION "rsa-1_5", RSA_PKCS1_PADDING, 11 },
    { SECURITY_POLICIES "Basic256", XML_ENCRYPTION "rsa-oaep", RSA_PKCS1_OAEP_PADDING, 42,
      EVP_sha1 },
    { SECURITY_POLICIES "Basic256Sha256", XML_ENCRYPTION "rsa-oaep", RSA_PKCS1_OAEP_PADDING, 42,
      EVP_sha1 },
    { SECURITY_POLICIES "Aes128_Sha256_RsaOaep", XML_ENCRYPTION "rsa-oaep", RSA_PKCS1_OAEP_PADDING,
      42, EVP_sha1 },
    { SECURITY_POLICIES "Aes256_Sha256_RsaPss",
      "http://opcfoundation.org/UA/security/rsa-oaep-sha2-256", RSA_PKCS1_OAEP_PADDING, 66,
      EVP_sha256 },
};

/* Its index, or -1 if we do not have it. */
static ssize_t rank_of(const char *policy)
{
    for (size_t i = 0; i < ARRAY_LEN(encryptions); i++) {
        if (text_equal(encryptions[i].policy, policy))
            return (ssize_t)i;
    }
    return -1;
}

void token_policy_done(struct token_policy *policy)
{
    free(policy->id);
    free(policy->security);
}

void take_token_policies(struct cursor *cursor, bool has_login, struct token_policy *best)
{
    for (uint32_t count = take_count(cursor); count > 0 && !cursor->is_broken; count--) {
        cleanup_free char *id = take_string(cursor);
        uint32_t type = take_uint32(cursor);

        skip_string(cursor); /* type of an issued token */
        skip_string(cursor); /* its issuer */
        cleanup_free char *security = take_string(cursor);

        bool is_better =
            has_login ? type == TOKEN_USER_NAME && rank_of(security) > rank_of(best->security)
                      : type == TOKEN_ANONYMOUS && !best->id;
        if (is_better) {
            text_replace(&best->id, id);
            text_replace(&best->security, security);
        }
    }
}

static bool encrypt_blocks(EVP_PKEY *key, const struct encryption *encryption,
                           const struct buffer *plain, struct buffer *ret)
{
    EVP_PKEY_CTX *cipher = must_exist(EVP_PKEY_CTX_new(key, NULL));
    size_t block_bytes = (size_t)EVP_PKEY_size(key);
    cleanup_free unsigned char *block = xcalloc(block_bytes + 1, 1);
    bool is_well = block_bytes > encryption->padding_bytes && EVP_PKEY_encrypt_init(cipher) > 0 &&
                   EVP_PKEY_CTX_set_rsa_padding(cipher, encryption->padding) > 0;

    if (is_well && encryption->digest)
        is_well = EVP_PKEY_CTX_set_rsa_oaep_md(cipher, encryption->digest()) > 0;

    for (size_t at = 0; is_well && at < plain->length;) {
        size_t length = MIN(block_bytes - encryption->padding_bytes, plain->length - at);
        size_t written = block_bytes;

        is_well = EVP_PKEY_encrypt(cipher, block, &written, (const unsigned char *)plain->data + at,
                                   length) > 0;
        buffer_add_bytes(ret, block, is_well ? written : 0);
        at += length;
    }
    EVP_PKEY_CTX_free(cipher);
    return is_well;
}

static int encrypt_password(const struct identity *identity, const struct encryption *encryption,
                            struct buffer *ret, struct error *err)
{
    const struct buffer *nonce = identity->server_nonce;
    const unsigned char *der = (const unsigned char *)buffer_text(identity->server_certificate);
    X509 *certificate = d2i_X509(NULL, &der, (long)identity->server_certificate->length);
    EVP_PKEY *key = certificate ? X509_get0_pubkey(certificate) : NULL;
    cleanup_buffer struct buffer plain = { 0 };

    put_uint32(&plain, (uint32_t)(strlen(identity->password) + nonce->length));
    buffer_add(&plain, identity->password);
    buffer_add_bytes(&plain, buffer_text(nonce), nonce->length);

    bool is_encrypted = key && EVP_PKEY_base_id(key) == EVP_PKEY_RSA &&
                        encrypt_blocks(key, encryption, &plain, ret);
    X509_free(certificate);

    /* The next user of TLS would take them for its own. */
    ERR_clear_error();
    if (!is_encrypted)
        return error_set(err, "it wants the password encrypted, and gives no certificate for that");
    return 0;
}

static int put_login(struct buffer *token, const struct identity *identity, struct error *err)
{
    const struct encryption *encryption = &encryptions[rank_of(identity->policy->security)];
    cleanup_buffer struct buffer password = { 0 };

    if (!encryption->algorithm)
        buffer_add(&password, identity->password);
    else if (encrypt_password(identity, encryption, &password, err) < 0)
        return -1;

    put_string(token, identity->username);
    put_bytes(token, &password);
    put_string(token, encryption->algorithm);
    return 0;
}

int put_identity_token(struct buffer *out, const struct identity *identity, struct error *err)
{
    cleanup_buffer struct buffer token = { 0 };

    put_string(&token, identity->policy->id);
    if (identity->username && put_login(&token, identity, err) < 0)
        return -1;

    put_node_id(out, identity->username ? USER_NAME_TOKEN_ID : ANONYMOUS_TOKEN_ID);
    buffer_add(out, "\x01"); /* a binary body follows */
    put_bytes(out, &token);
    return 0;
}

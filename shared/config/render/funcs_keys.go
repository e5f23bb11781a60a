package render

import (
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"time"
)

// fromPEM parses the first block of text. It drops the parser's error, which may describe the key.
func fromPEM[T any](text, expected string, parse func([]byte) (T, error)) (T, error) {
	var none T
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return none, errors.New("the value is not PEM; if it is in base64, pass it through base64Decode")
	}
	parsed, err := parse(block.Bytes)
	if err != nil {
		return none, fmt.Errorf("the value is not %s", expected)
	}
	return parsed, nil
}

func publicKey(privatePEM string) (string, error) {
	private, err := fromPEM(privatePEM, "a PKCS#1 RSA private key; openssl rsa -traditional converts one", x509.ParsePKCS1PrivateKey)
	if err != nil {
		return "", err
	}
	return encodePublicKey(&private.PublicKey)
}

func encodePublicKey(key *rsa.PublicKey) (string, error) {
	der, err := x509.MarshalPKIXPublicKey(key)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})), err
}

func certificateExpiry(certificatePEM string) (string, error) {
	certificate, err := fromPEM(certificatePEM, "an X.509 certificate", x509.ParseCertificate)
	if err != nil {
		return "", err
	}
	return certificate.NotAfter.UTC().Format(time.RFC3339), nil
}

func generateJWKSDocument(publicPEM string) (string, error) {
	parsed, err := fromPEM(publicPEM, "a PKIX public key", x509.ParsePKIXPublicKey)
	if err != nil {
		return "", err
	}
	key, isRSA := parsed.(*rsa.PublicKey)
	if !isRSA {
		return "", errors.New("the key is not an RSA key")
	}
	der, err := x509.MarshalPKIXPublicKey(key)
	if err != nil {
		return "", err
	}
	encode, digest := base64.RawURLEncoding.EncodeToString, sha256.Sum256(der)
	withID := func(id string) map[string]string {
		return map[string]string{
			"alg": "RS256", "e": encode(big.NewInt(int64(key.E)).Bytes()), "kid": id,
			"kty": "RSA", "n": encode(key.N.Bytes()), "use": "sig",
		}
	}
	return indentedJSON(map[string]any{"keys": []any{withID(encode(digest[:])), withID("")}})
}

func generateOIDCDiscoveryDocument(issuer string) (string, error) {
	return indentedJSON(struct {
		Issuer        string   `json:"issuer"`
		Authorization string   `json:"authorization_endpoint"`
		Keys          string   `json:"jwks_uri"`
		Responses     []string `json:"response_types_supported"`
		Subjects      []string `json:"subject_types_supported"`
		Algorithms    []string `json:"id_token_signing_alg_values_supported"`
		Claims        []string `json:"claims_supported"`
	}{
		issuer, "urn:kubernetes:programmatic_authorization", issuer + "/openid-configuration/keys.json",
		[]string{"id_token"}, []string{"public"}, []string{"RS256"}, []string{"sub", "iss"},
	})
}

func indentedJSON(value any) (string, error) {
	text, err := json.MarshalIndent(value, "", "    ")
	return string(text), err
}

package keyring

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"strings"

	"golang.org/x/crypto/ssh"
)

const defaultAlgorithm = "ecdsa-p256"

var algorithms = map[string]func() (crypto.Signer, error){
	defaultAlgorithm: func() (crypto.Signer, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) },
	"ecdsa-p384":     func() (crypto.Signer, error) { return ecdsa.GenerateKey(elliptic.P384(), rand.Reader) },
	"rsa-2048":       func() (crypto.Signer, error) { return rsa.GenerateKey(rand.Reader, 2048) },
	"rsa-4096":       func() (crypto.Signer, error) { return rsa.GenerateKey(rand.Reader, 4096) },
	"ed25519": func() (crypto.Signer, error) {
		_, key, err := ed25519.GenerateKey(rand.Reader)
		return key, err
	},
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// encodeKey prefers the older forms to PKCS #8, which the API server's --service-account-key-file does not read.
func encodeKey(key crypto.Signer) (string, error) {
	switch key := key.(type) {
	case *rsa.PrivateKey:
		return encodePEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key)), nil
	case *ecdsa.PrivateKey:
		der, err := x509.MarshalECPrivateKey(key)
		return encodePEM("EC PRIVATE KEY", der), err
	default:
		der, err := x509.MarshalPKCS8PrivateKey(key)
		return encodePEM("PRIVATE KEY", der), err
	}
}

func (m Material) signer() (crypto.Signer, error) {
	key, _ := ssh.ParseRawPrivateKey([]byte(m.PrivateKey))
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil, errors.New("its private_key is no private key in PEM")
	}
	return signer, nil
}

func (m Material) certificate() (*x509.Certificate, error) {
	if block, _ := pem.Decode([]byte(m.Certificate)); block != nil {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			return certificate, nil
		}
	}
	return nil, errors.New("its certificate is no certificate in PEM")
}

// publicKeys returns the public key in PEM, and as a line of authorized_keys.
func (m Material) publicKeys() (inPEM, forSSH string, err error) {
	key, err := m.signer()
	if err != nil {
		return "", "", err
	}
	der, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return "", "", err
	}
	public, err := ssh.NewPublicKey(key.Public())
	if err != nil {
		return "", "", err
	}
	return encodePEM("PUBLIC KEY", der), strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public))), nil
}

// SSHPrivateKey is the private key as OpenSSH writes it. Its bytes differ from call to call.
func (m Material) SSHPrivateKey() ([]byte, error) {
	key, err := m.signer()
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(block), nil
}

package keyring

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha3"
	"crypto/x509"
	"math/big"
	"strings"
	"sync"
	"time"
)

// StandIn is a well-formed value for checking templates. It is the same each time, so anyone can work it out.
func (d Declaration) StandIn() (Material, error) {
	stream := sha3.NewSHAKE128()
	_, _ = stream.Write([]byte(d.Name))
	fill := func(buffer []byte) { _, _ = stream.Read(buffer) }
	made := Material{Format: Format, Type: d.Type}
	if d.Type == Token || d.Type == Key {
		made.Value = d.spell(fill)
		return made, nil
	}

	seed := make([]byte, ed25519.SeedSize)
	fill(seed)
	// Ed25519 signs without randomness.
	signer := ed25519.NewKeyFromSeed(seed)
	var key crypto.Signer = signer
	var err error
	switch {
	case strings.HasPrefix(d.Algorithm, "rsa"):
		key = standInRSA()
	case strings.HasPrefix(d.Algorithm, "ecdsa"):
		seed[0] = 1 // Keeps it below the curve's order.
		if key, err = ecdsa.ParseRawPrivateKey(elliptic.P256(), seed); err != nil {
			return made, err
		}
	}
	if made.PrivateKey, err = encodeKey(key); err != nil || d.Type == KeyPair {
		return made, err
	}
	template := d.template(time.Unix(0, 0))
	template.SerialNumber, template.NotAfter = big.NewInt(1), time.Date(2100, time.January, 1, 0, 0, 0, 0, time.UTC)
	der, err := x509.CreateCertificate(rand.Reader, template, &x509.Certificate{}, key.Public(), signer)
	made.Certificate = encodePEM("CERTIFICATE", der)
	return made, err
}

// standInRSA is built from the first primes after two round numbers, as crypto/rsa cannot be seeded.
var standInRSA = sync.OnceValue(func() *rsa.PrivateKey {
	one := big.NewInt(1)
	primeAfter := func(top int64) *big.Int {
		n := new(big.Int).Lsh(big.NewInt(top), 1020)
		for !n.ProbablyPrime(0) {
			n.Add(n, one)
		}
		return n
	}
	p, q := primeAfter(0xc), primeAfter(0xe)
	totient := new(big.Int).Mul(new(big.Int).Sub(p, one), new(big.Int).Sub(q, one))
	key := &rsa.PrivateKey{PublicKey: rsa.PublicKey{N: new(big.Int).Mul(p, q), E: 65537}, Primes: []*big.Int{p, q}}
	key.D = new(big.Int).ModInverse(big.NewInt(int64(key.E)), totient)
	key.Precompute()
	return key
})

package keyring

import (
	"crypto"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"time"
)

// Format is the version of Material.
const Format = 1

// Material is a secret's value, as Secrets Manager holds it in JSON.
type Material struct {
	Format int  `json:"format"`
	Type   Type `json:"type"`
	// Serial counts the versions.
	Serial int64 `json:"serial"`
	// Shape is the algorithm or length that it was made with.
	Shape string `json:"shape,omitempty"`
	// Request names the last request to rotate that was carried out, so that a retry does not rotate again.
	Request string `json:"request,omitempty"`

	Value       string `json:"value,omitempty"`
	PrivateKey  string `json:"private_key,omitempty"`
	Certificate string `json:"certificate,omitempty"`
	// Previous is the value or public key before the last rotation.
	Previous string `json:"previous,omitempty"`
}

// Ring holds values by the names of their declarations.
type Ring map[string]Material

// Parts are the texts to keep out of all output.
func (m Material) Parts() []string { return []string{m.Value, m.PrivateKey, m.Certificate, m.Previous} }

// Check says what is wrong with a value that was read back. It quotes nothing of it.
func (m Material) Check() error {
	if m.Type == Token || m.Type == Key {
		if m.Value == "" {
			return errors.New("its value is empty")
		}
		return nil
	}
	key, err := m.signer()
	if err != nil || m.Type == KeyPair {
		return err
	}
	certificate, err := m.certificate()
	if err != nil {
		return err
	}
	if public, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool }); !ok || !public.Equal(certificate.PublicKey) {
		return errors.New("its certificate and private_key do not belong together")
	}
	return nil
}

// Fields are what a template sees of the secret, apart from where it is stored.
func (m Material) Fields() (map[string]string, error) {
	if m.Type == Token || m.Type == Key {
		return map[string]string{"Value": m.Value, "Previous": m.Previous}, nil
	}
	public, forSSH, err := m.publicKeys()
	fields := map[string]string{"PrivateKey": m.PrivateKey, "PublicKey": public}
	if m.Type == KeyPair {
		fields["SSHPublicKey"], fields["Previous"] = forSSH, m.Previous
	} else {
		fields["Certificate"] = m.Certificate
	}
	return fields, err
}

func (d Declaration) shape() string {
	switch {
	case d.Type == Key:
		return fmt.Sprintf("%d bytes", d.Length)
	case d.Format == bootstrap:
		return "a bootstrap token"
	case d.Type == Token:
		return fmt.Sprintf("%d %s characters", d.Length, d.Format)
	}
	return d.Algorithm
}

// Generate makes a new value. Only a certificate needs an issuer.
func (d Declaration) Generate(issuer Material, now time.Time) (Material, error) {
	made := Material{Format: Format, Type: d.Type, Serial: 1, Shape: d.shape()}
	if d.Type == Token || d.Type == Key {
		made.Value = d.spell(func(buffer []byte) { _, _ = rand.Read(buffer) }) // It never fails.
		return made, nil
	}
	key, err := algorithms[d.Algorithm]()
	if err != nil {
		return made, err
	}
	if made.PrivateKey, err = encodeKey(key); err != nil || d.Type == KeyPair {
		return made, err
	}
	made.Certificate, err = d.certify(made, issuer, now)
	return made, err
}

const (
	lowerCase = "0123456789abcdefghijklmnopqrstuvwxyz"
	bothCases = lowerCase + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// spell writes a token or key with bytes from fill.
func (d Declaration) spell(fill func([]byte)) string {
	text := func(alphabet string, length int) string {
		var chosen []byte
		for next := make([]byte, 1); len(chosen) < length; {
			// Bytes past the last whole multiple would favour the first letters.
			if fill(next); int(next[0]) < 256-256%len(alphabet) {
				chosen = append(chosen, alphabet[int(next[0])%len(alphabet)])
			}
		}
		return string(chosen)
	}
	switch {
	case d.Type == Key:
		key := make([]byte, d.Length)
		fill(key)
		return base64.StdEncoding.EncodeToString(key)
	case d.Format == bootstrap:
		return text(lowerCase, 6) + "." + text(lowerCase, 16)
	case d.Format == hexadecimal:
		return text(lowerCase[:16], d.Length)
	}
	return text(bothCases, d.Length)
}

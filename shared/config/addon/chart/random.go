package chart

import (
	cryptorand "crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/crypto/bcrypt"
)

const (
	digits  = "0123456789"
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	marks   = " !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
)

// functions replaces each function whose result differs from call to call.
func (g *generator) functions() map[string]any {
	functions := map[string]any{
		"randAlphaNum": g.randomText("randAlphaNum", letters+digits),
		"randAlpha":    g.randomText("randAlpha", letters),
		"randNumeric":  g.randomText("randNumeric", digits),
		"randAscii":    g.randomText("randAscii", letters+digits+marks),
		"randBytes":    g.randBytes, "randInt": g.randInt, "uuidv4": g.uuid, "shuffle": g.shuffle,
		"bcrypt": g.bcrypt, "htpasswd": g.htpasswd, "encryptAES": g.encryptAES, "genPrivateKey": g.privateKey,
	}
	maps.Copy(functions, g.certificateFunctions())
	maps.Copy(functions, g.clockFunctions())
	return functions
}

// recipe says how to make a text for a call that has none yet.
type recipe struct {
	function  string
	arguments []any
	// input is the argument that may itself have been generated.
	input   string
	make    func(random *rand.ChaCha8) (string, error)
	accepts func(string) bool
}

func (g *generator) text(r recipe) (string, error) {
	c, err := g.begin(r.function, r.arguments...)
	if err != nil {
		return "", err
	}
	if g.isNew(c.entry) {
		// Stand-ins are the same in each render, so that two renders can be compared.
		seed := sha256.Sum256([]byte(digest(c.function, c.arguments, c.call)))
		if !g.standIns {
			cryptorand.Read(seed[:])
		}
		if c.entry.Text, err = r.make(rand.NewChaCha8(seed)); err != nil {
			return "", err
		}
		g.record(c.entry)
	}
	c.accepts = r.accepts
	g.trackResult(c, c.entry.Text, r.input)
	return c.entry.Text, nil
}

func pick(random *rand.ChaCha8, alphabet string, count int) string {
	text, numbers := make([]byte, max(count, 0)), rand.New(random)
	for i := range text {
		text[i] = alphabet[numbers.IntN(len(alphabet))]
	}
	return string(text)
}

func (g *generator) randomText(function, alphabet string) func(int) (string, error) {
	return func(count int) (string, error) {
		return g.text(recipe{function: function, arguments: []any{count}, make: func(random *rand.ChaCha8) (string, error) {
			return pick(random, alphabet, count), nil
		}})
	}
}

func (g *generator) randBytes(count int) (string, error) {
	return g.text(recipe{function: "randBytes", arguments: []any{count}, make: func(random *rand.ChaCha8) (string, error) {
		content := make([]byte, count)
		_, err := random.Read(content)
		return base64.StdEncoding.EncodeToString(content), err
	}})
}

func (g *generator) randInt(low, high int) (int, error) {
	text, err := g.text(recipe{
		function: "randInt", arguments: []any{low, high},
		make: func(random *rand.ChaCha8) (string, error) {
			return strconv.Itoa(low + rand.New(random).IntN(high-low)), nil
		},
		accepts: func(text string) bool {
			number, err := strconv.Atoi(text)
			return err == nil && low <= number && number < high
		},
	})
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(text)
}

func (g *generator) uuid() (string, error) {
	return g.text(recipe{function: "uuidv4", make: func(random *rand.ChaCha8) (string, error) {
		id, err := uuid.NewRandomFromReader(random)
		return id.String(), err
	}})
}

func (g *generator) shuffle(text string) (string, error) {
	sorted := func(text string) string { return string(slices.Sorted(slices.Values([]rune(text)))) }
	return g.text(recipe{
		function: "shuffle", arguments: []any{text}, input: text,
		make: func(random *rand.ChaCha8) (string, error) {
			runes := []rune(text)
			rand.New(random).Shuffle(len(runes), func(i, j int) { runes[i], runes[j] = runes[j], runes[i] })
			return string(runes), nil
		},
		accepts: func(live string) bool { return sorted(live) == sorted(text) },
	})
}

func (g *generator) bcrypt(password string) (string, error) {
	return g.text(recipe{
		function: "bcrypt", arguments: []any{password}, input: password,
		make: func(random *rand.ChaCha8) (string, error) {
			return g.slowly(1, func() (string, error) {
				if g.standIns {
					return "$2a$10$" + pick(random, letters+digits, 53), nil
				}
				return library()["bcrypt"].(func(string) string)(password), nil
			})
		},
		accepts: func(live string) bool {
			cost, _ := bcrypt.Cost([]byte(live)) // A high one would take hours to check.
			return cost == bcrypt.DefaultCost && bcrypt.CompareHashAndPassword([]byte(live), []byte(password)) == nil
		},
	})
}

func (g *generator) htpasswd(user, password string) (string, error) {
	if strings.Contains(user, ":") {
		return library()["htpasswd"].(func(string, string) string)(user, password), nil // Its complaint, as text.
	}
	hash, err := g.bcrypt(password)
	return user + ":" + hash, err
}

func (g *generator) encryptAES(password, plain string) (string, error) {
	cipher := func(name, text string) (string, error) {
		return library()[name].(func(string, string) (string, error))(password, text)
	}
	return g.text(recipe{
		function: "encryptAES", arguments: []any{password, plain}, input: password + "\n" + plain,
		make: func(*rand.ChaCha8) (string, error) { return cipher("encryptAES", plain) },
		accepts: func(live string) bool {
			defer func() { _ = recover() }() // It panics on text for another password.
			decrypted, err := cipher("decryptAES", live)
			return err == nil && decrypted == plain
		},
	})
}

func (g *generator) privateKey(kind string) (string, error) {
	return g.text(recipe{function: "genPrivateKey", arguments: []any{kind}, make: func(*rand.ChaCha8) (string, error) {
		weight := 10
		if kind == "ecdsa" || kind == "ed25519" {
			weight = 0
		}
		return g.slowly(weight, func() (string, error) {
			if g.standIns {
				return standInKey(), nil
			}
			return library()["genPrivateKey"].(func(string) string)(kind), nil
		})
	}})
}

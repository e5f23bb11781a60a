package chart

import (
	"cmp"
	"encoding/base64"
	"slices"
	"time"
)

// keptCertificates are those that a chart takes from its own objects through lookup, where it would else generate them.
type keptCertificates struct {
	// renewAt is when the first of them is due.
	renewAt time.Time
	// replacements lead from them and their keys to the generated ones.
	replacements map[string]string
}

func findKept(generated *run, live fieldIndex) *keptCertificates {
	k := &keptCertificates{replacements: map[string]string{}}
	for _, f := range generated.fields {
		if found := generated.find(f.text); len(found) > 0 {
			if texts := live.counterparts(f, f.object.name); len(texts) > 0 {
				k.add(f.text, found, texts[0])
			}
		}
	}
	return k
}

func (k *keptCertificates) add(ours string, found []occurrence, live string) {
	if len(found) == 1 && found[0].function == "b64enc" && found[0].text == ours {
		decoded, _ := base64.StdEncoding.DecodeString(live) // Anything else holds no certificate.
		ours, found, live = found[0].input, found[0].inner, string(decoded)
	}
	// A key from genPrivateKey stays, whether or not a certificate is for it.
	found = slices.DeleteFunc(slices.Clone(found), func(o occurrence) bool { return !o.isPEM || !o.call.certificate })
	if len(found) == 0 || live == "" {
		return
	}
	for _, o := range found {
		// Position alone decides, so that a certificate for names that the chart no longer wants is renewed too.
		if blocks, n := pemBlocks(live, true), len(pemBlocks(ours[:o.start], true)); !o.isKey && n < len(blocks) {
			k.renewAt = earlier(k.renewAt, renewalTime(blocks[n]))
		}
	}
	k.replacements[live] = ours
	k.replacements[base64.StdEncoding.EncodeToString([]byte(live))] = base64.StdEncoding.EncodeToString([]byte(ours))
}

func (k *keptCertificates) replace(text string) string { return cmp.Or(k.replacements[text], text) }

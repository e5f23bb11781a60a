package secret_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/sandbox/cloud/cloudtest"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/secret"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

func TestMain(m *testing.M) { cloudtest.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type account struct {
	t      *testing.T
	id     string
	config aws.Config
}

func newAccount(t *testing.T) account {
	id := cloudtest.NewAccount()
	return account{t, id, cloudtest.Shared(t).Config(id)}
}

// put writes the next version of a source.
func (a account) put(source, value string) {
	ref, ctx, secrets := must(cluster.ParseReference(source)), a.t.Context(), secretsmanager.NewFromConfig(a.config)
	if ref.Store == cluster.ParameterStore {
		must(ssm.NewFromConfig(a.config).PutParameter(ctx, &ssm.PutParameterInput{Name: &ref.Name, Value: &value, Type: "SecureString", Overwrite: new(true)}))
	} else if _, err := secrets.CreateSecret(ctx, &secretsmanager.CreateSecretInput{Name: &ref.Name, SecretString: &value}); err != nil {
		must(secrets.PutSecretValue(ctx, &secretsmanager.PutSecretValueInput{SecretId: &ref.Name, SecretString: &value}))
	}
}

func (a account) remove(source string) {
	if ref := must(cluster.ParseReference(source)); ref.Store == cluster.ParameterStore {
		must(ssm.NewFromConfig(a.config).DeleteParameter(a.t.Context(), &ssm.DeleteParameterInput{Name: &ref.Name}))
	} else {
		must(secretsmanager.NewFromConfig(a.config).DeleteSecret(a.t.Context(), &secretsmanager.DeleteSecretInput{SecretId: &ref.Name, ForceDeleteWithoutRecovery: new(true)}))
	}
}

func (a account) resolver(pinned secret.Versions) *secret.Resolver {
	return &secret.Resolver{Account: a.config, Masker: new(secret.Masker), Pinned: pinned}
}

func (a account) expect(r *secret.Resolver, reference, want string) {
	a.t.Helper()
	if got, err := r.Resolve(a.t.Context(), must(cluster.ParseReference(reference))); err != nil || got != want {
		a.t.Errorf("%s gives %q, %v, want %q", reference, got, err, want)
	}
}

func (a account) expectError(r *secret.Resolver, reference, reason, fragment string) {
	a.t.Helper()
	_, err := r.Resolve(a.t.Context(), must(cluster.ParseReference(reference)))
	if fault.ReasonOf(err) != reason || !strings.Contains(err.Error(), fragment) || strings.Contains(err.Error(), "hunter2") {
		a.t.Errorf("%s gives %s: %v, want %s: %s", reference, fault.ReasonOf(err), err, reason, fragment)
	}
}

func TestAReferenceGivesItsValueAsItIsAndMasksIt(t *testing.T) {
	a := newAccount(t)
	a.put("aws:secretsmanager:db", `{"password": "hunter2\n", "port": 12345678901234567890, "empty": "", "hosts": ["a"]}`)
	a.put("aws:secretsmanager:whole", " two\nlines\n")
	a.put("aws:ssm:/shop/token", "aws:secretsmanager:whole")
	far := a
	far.config.Region = "us-west-2"
	far.put("aws:secretsmanager:far", "from Oregon")
	far.put("aws:ssm:/far", "from Oregon too")
	farSecret := must(secretsmanager.NewFromConfig(far.config).DescribeSecret(t.Context(), &secretsmanager.DescribeSecretInput{SecretId: new("far")}))

	r := a.resolver(nil)
	for reference, want := range map[string]string{
		"aws:secretsmanager:db#password": "hunter2\n", "aws:secretsmanager:db#port": "12345678901234567890", "aws:secretsmanager:db#empty": "",
		"aws:secretsmanager:db#hosts": `["a"]`, "aws:secretsmanager:whole": " two\nlines\n", "aws:ssm:/shop/token": "aws:secretsmanager:whole",
		"aws:secretsmanager:" + *farSecret.ARN:                     "from Oregon",
		"aws:ssm:arn:aws:ssm:us-west-2:" + a.id + ":parameter/far": "from Oregon too",
	} {
		if a.expect(r, reference, want); want != "" && strings.TrimSpace(r.Masker.Text(want)) != secret.Hidden {
			t.Errorf("%s is masked as %q", reference, r.Masker.Text(want))
		}
	}
}

func TestKeysOfOneSecretComeFromOneVersion(t *testing.T) {
	a := newAccount(t)
	r := a.resolver(nil)
	a.put("aws:secretsmanager:db", `{"user": "blue", "password": "of blue"}`)
	a.expect(r, "aws:secretsmanager:db#user", "blue")
	a.put("aws:secretsmanager:db", `{"user": "green", "password": "of green"}`)
	a.expect(r, "aws:secretsmanager:db#password", "of blue")
}

func TestAPinnedVersionOutlastsRotationsAndIsNeverMistakenForAnother(t *testing.T) {
	for _, source := range []string{"aws:secretsmanager:db", "aws:ssm:/db"} {
		a := newAccount(t)
		a.put(source, "first")
		first := a.resolver(nil)
		a.expect(first, source, "first")

		a.put(source, "second")
		a.put(source, "third")
		later := a.resolver(first.Versions())
		a.expect(later, source, "first")
		a.expect(a.resolver(nil), source, "third")
		if first.Superseded(source) || !later.Superseded(source) {
			t.Errorf("%s is superseded at first: %t, and later: %t", source, first.Superseded(source), later.Superseded(source))
		}

		// A parameter that is made again has a version 1 again.
		a.remove(source)
		a.put(source, "made again")
		a.expectError(a.resolver(first.Versions()), source, secret.ReasonVersionGone, "the next run takes the current one")
		tolerant := a.resolver(first.Versions())
		tolerant.OrCurrent = true
		if a.expect(tolerant, source, "made again"); tolerant.Versions()[source] == first.Versions()[source] {
			t.Errorf("%s still has the version %s", source, first.Versions()[source])
		}
	}
}

func TestWhatCannotBeReadSaysWhyAndShowsNoValue(t *testing.T) {
	a := newAccount(t)
	secrets := secretsmanager.NewFromConfig(a.config)
	for name, value := range map[string]string{"text": "hunter2", "list": `["hunter2"]`, "db": `{"hunter2": "hunter2", "nothing": null}`, "deleted": "hunter2"} {
		a.put("aws:secretsmanager:"+name, value)
	}
	must(secrets.CreateSecret(t.Context(), &secretsmanager.CreateSecretInput{Name: new("binary"), SecretBinary: []byte("hunter2")}))
	must(secrets.DeleteSecret(t.Context(), &secretsmanager.DeleteSecretInput{SecretId: new("deleted")}))
	for reference, want := range map[string]string{
		"aws:secretsmanager:missing":    "secret missing does not exist in " + cloud.Region,
		"aws:secretsmanager:deleted":    "scheduled for deletion",
		"aws:ssm:/missing":              "parameter /missing does not exist",
		"aws:secretsmanager:binary":     "is binary",
		"aws:secretsmanager:text#key":   "is not a JSON object",
		"aws:secretsmanager:list#key":   "is not a JSON object",
		"aws:secretsmanager:db#key":     `no value for the key "key"`,
		"aws:secretsmanager:db#nothing": `no value for the key "nothing"`,
	} {
		a.expectError(a.resolver(nil), reference, secret.ReasonUnreadable, want)
	}

	defer cloudtest.Shared(t).Inject(cloud.Rule{Account: a.id, Fail: cloud.Denied})()
	a.expectError(a.resolver(nil), "aws:secretsmanager:db", fault.ReasonDenied, "ReferencedSecrets of infra/workload-role.yaml, or allow secretsmanager:GetSecretValue")
	a.expectError(a.resolver(nil), "aws:ssm:/db", fault.ReasonDenied, "name it /slipway/items/...")
}

func TestAClusterRefersToAHundredSourcesAtMost(t *testing.T) {
	a := newAccount(t)
	r := a.resolver(nil)
	for i := range 100 {
		source := fmt.Sprint("aws:ssm:/many/", i)
		a.put(source, "x")
		a.expect(r, source, "x")
	}
	a.expectError(r, "aws:ssm:/many/100", secret.ReasonUnreadable, "may refer to 100")
}

func TestTheMembersOfASecretThatIsReadWholeAreMasked(t *testing.T) {
	const whole = `{"engine": "postgres", "password": "hunter2", "replicas": [{"url": "db://app:letmein@replica"}]}`
	a := newAccount(t)
	a.put("aws:secretsmanager:db", whole)
	r := a.resolver(nil)
	a.expect(r, "aws:secretsmanager:db", whole)
	if got, want := r.Masker.Text("postgres refused hunter2 and db://app:letmein@replica"), "postgres refused *** and ***"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

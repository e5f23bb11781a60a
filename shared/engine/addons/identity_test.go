package addons_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestARenamedFolderKeepsItsRelease(t *testing.T) {
	f := newFixture(t, "folder")
	f.chart(password, job("install", "pre-install"), job("upgrade", "pre-upgrade"), job("drain", "pre-delete"))
	f.succeeds("install")
	generated, files := f.secret("password"), f.drop()
	for file, text := range files {
		f.files[strings.Replace(file, "/folder/", "/folder-renamed/", 1)] = text
	}
	f.succeeds()
	f.rests()
	renamed := f.drop()
	f.succeeds("drain")

	t.Log("what is left of a removal gives its values to another folder, and gives way to that folder's record")
	f.files = files
	f.succeeds("install")
	f.files = renamed
	f.succeeds()
	f.equal("the password", f.secret("password"), generated)
}

func TestAChartInAnotherNamespaceIsInstalledAnew(t *testing.T) {
	f := newFixture(t, "moving")
	f.chart(password, job("install", "pre-install"), job("upgrade", "pre-upgrade"))
	f.succeeds("install")
	f.put("addon.yaml", "{namespace: moved, chart: {path: chart}}")
	f.plans("create add-on moving", "create Job moved/install", "create Namespace moved", "create Secret moved/password", "delete Secret moving/password")
	f.succeeds("install")
	f.equal("the old password", f.secret("password"), "")
	f.rests()
}

func TestAChartThatGaveWayToFilesFindsItsGeneratedValues(t *testing.T) {
	f := newFixture(t, "switching")
	f.chart(password, job("install", "pre-install"))
	f.succeeds("install")
	generated, files := f.secret("password"), f.drop()
	f.put("addon.yaml", "{namespace: switching, files: {path: map.yaml}}")
	f.put("map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: plain}}")
	f.succeeds()
	f.files = files
	f.succeeds("install")
	f.equal("the password", f.secret("password"), generated)
}

func TestUndoingATakeoverDeletesNothingWithoutConsent(t *testing.T) {
	t.Parallel()
	t.Run("files", func(t *testing.T) {
		f := newFixture(t, "by-hand")
		must(f.kube.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.name}}, metav1.CreateOptions{}))
		must(f.kube.CoreV1().Secrets(f.name).Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "old"}}, metav1.CreateOptions{}))
		f.put("addon.yaml", "{namespace: by-hand, files: {path: old.yaml}}")
		f.put("old.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: old}, stringData: {value: kept}}")
		f.succeeds()
		f.drop()
		f.plans("keep add-on by-hand")
		f.rests()
		f.put("addon.yaml", "{enabled: false, files: {path: old.yaml}}")
		f.rollback = true
		f.rests()
		f.rollback = false
		f.succeeds()
		f.equal("the Secret", f.secret("old"), "")
	})
	t.Run("EKS", func(t *testing.T) {
		f := newFixture(t, "by-console")
		must(eks.NewFromConfig(f.env.AWS).CreateAddon(t.Context(), &eks.CreateAddonInput{ClusterName: new("demo"), AddonName: new("metrics-server")}))
		f.record.ConfigItems["slipway_health_timeout"] = "0s"
		f.put("addon.yaml", "eks: {name: metrics-server}")
		f.succeeds()
		f.drop()
		f.plans("keep add-on by-console")
	})
}

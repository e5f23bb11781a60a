package applier

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestARefusedTokenMayPassAndAWantOfPermissionMayNot(t *testing.T) {
	if !mayPass(apierrors.NewUnauthorized("")) {
		t.Error("401 is final")
	}
	if mayPass(apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))) {
		t.Error("403 is tried again")
	}
}

package release

import (
	"context"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
)

// rollbackManager owns the restored fields of a server-side apply between the two writes of a rollback.
// It is left only if the command is killed between them.
const rollbackManager = "seldon-rollback"

func (w Write) wasServerSide() bool {
	return w.After != nil && slices.ContainsFunc(w.After.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == w.Manager && e.Operation == metav1.ManagedFieldsOperationApply
	})
}

// metUnfinishedRollback reports whether a server-side apply has found fields that rollbackManager owns.
func (a *attempt) metUnfinishedRollback(err error) bool {
	if err != nil {
		return strings.Contains(err.Error(), "with "+strconv.Quote(rollbackManager))
	}
	return slices.ContainsFunc(a.answer.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == rollbackManager })
}

// finishRollback makes the second write that a killed rollback has left out: it hands the fields back to the apply's
// manager. Otherwise the next apply would conflict with them, and could not remove them.
// The Write's Before gets the same change, so that another rollback does not undo it.
func (p *Plan) finishRollback(ctx context.Context, w *Write) error {
	handBack := func(object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		if object == nil {
			return nil, nil
		}
		return object, csaupgrade.UpgradeManagedFields(object, sets.New(rollbackManager), w.Manager)
	}
	if _, err := handBack(w.Before); err != nil {
		return err
	}
	_, err := Rewrite(ctx, p.client, w.Ref, w.Manager, handBack)
	return err
}

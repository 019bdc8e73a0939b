package standin

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	recordKey  = "seldon.io/last-applied"
	recordFile = "original"
)

// setRecord annotates d with a zipped copy of itself, as it is before the API server's defaults.
func setRecord(d *appsv1.Deployment) error {
	recorded := d.DeepCopy()
	delete(recorded.Annotations, recordKey)
	delete(recorded.Annotations, revisionKey)
	// The operator records a strategy other than the one that its Deployments have.
	recorded.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromString("10%"))}

	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	file, err := w.Create(recordFile)
	if err == nil {
		err = errors.Join(json.NewEncoder(file).Encode(recorded), w.Close())
	}
	if err != nil {
		return fmt.Errorf("writing %s of Deployment %s: %w", recordKey, d.Name, err)
	}
	metav1.SetMetaDataAnnotation(&d.ObjectMeta, recordKey, base64.StdEncoding.EncodeToString(archive.Bytes()))
	return nil
}

// readRecord fails on a Deployment that has no record.
func readRecord(d *appsv1.Deployment) (*appsv1.Deployment, error) {
	archive, err := base64.StdEncoding.DecodeString(d.Annotations[recordKey])
	if err != nil {
		return nil, err
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, err
	}
	text, err := fs.ReadFile(files, recordFile)
	if err != nil {
		return nil, err
	}
	recorded := &appsv1.Deployment{}
	return recorded, json.Unmarshal(text, recorded)
}

package drift

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

// The operator's two records of what it saw and asked for.
const (
	// PredictorVariable holds the predictor, as base64 of JSON, in the executor's environment.
	PredictorVariable = "ENGINE_PREDICTOR"
	// LastAppliedAnnotation holds, from operator 1.16, the Deployment before defaults and
	// admission, as base64 of a zip of JSON.
	LastAppliedAnnotation = "seldon.io/last-applied"
)

// maxRecordBytes is above the size of any object that an API server stores.
const maxRecordBytes = 4 << 20

// decodePredictor reads the value of PredictorVariable.
func decodePredictor(value string) (*sdep.Predictor, error) {
	text, err := base64.StdEncoding.DecodeString(value)
	var p sdep.Predictor
	if err == nil {
		err = json.Unmarshal(text, &p)
	}
	if err != nil {
		return nil, errors.New("a record that cannot be read")
	}
	return &p, nil
}

// UnpackLastApplied returns the JSON in a value of LastAppliedAnnotation.
func UnpackLastApplied(value string) ([]byte, error) {
	packed, err := base64.StdEncoding.DecodeString(value)
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil {
		return nil, err
	}
	if len(archive.File) != 1 {
		return nil, fmt.Errorf("the record holds %d files, not one", len(archive.File))
	}
	file, err := archive.File[0].Open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxRecordBytes+1))
	if len(text) > maxRecordBytes {
		return nil, errors.New("the record is too large")
	}
	return text, err
}

// PackLastApplied is the reverse of UnpackLastApplied.
func PackLastApplied(text []byte) (string, error) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	file, err := archive.Create("original")
	if err != nil {
		return "", err
	}
	if _, err := file.Write(text); err != nil {
		return "", err
	}
	if err := archive.Close(); err != nil {
		return "", err
	}
	return base64.StdEncoding.EncodeToString(packed.Bytes()), nil
}

// lastApplied returns the Deployment as the operator asked for it, or nil if there is no readable record.
func lastApplied(d *appsv1.Deployment) *appsv1.Deployment {
	text, err := UnpackLastApplied(d.Annotations[LastAppliedAnnotation])
	var asked appsv1.Deployment
	if err != nil || json.Unmarshal(text, &asked) != nil {
		return nil
	}
	return &asked
}

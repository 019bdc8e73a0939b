package predict

// predictionFields hold the prediction, in one protocol or another.
var predictionFields = []string{"data", "jsonData", "strData", "binData", "predictions", "outputs"}

// predictionIn leaves out what is only said about a prediction, such as the model's name, version and tags.
func predictionIn(answer object) object {
	prediction := object{}
	for _, key := range predictionFields {
		if answer[key] != nil {
			prediction[key] = answer[key]
		}
	}
	return prediction
}

// reduceToContent leaves of an answer what callers may rely on, with its v2 outputs keyed by name.
func reduceToContent(answer object) {
	meta, _ := answer["meta"].(object)
	delete(meta, "metrics")
	delete(meta, "routing")
	dropIncidentals(answer)
	if named := byName(answer["outputs"]); named != nil {
		answer["outputs"] = named
	}
}

// dropIncidentals removes what differs from one good answer to the next: the request's ID, the images that served
// it, and the parameters by which a v2 server describes its encoding.
func dropIncidentals(answer object) {
	delete(answer, "id")
	dropFields(answer, "meta", "puid", "requestPath")
	dropFields(answer, "parameters", "content_type", "headers")
	outputs, _ := answer["outputs"].([]any)
	for _, output := range outputs {
		if output, ok := output.(object); ok && output["data"] != nil {
			delete(output, "parameters")
		}
	}
}

// dropFields removes fields from answer[key], and the key too if no others are left.
func dropFields(answer object, key string, fields ...string) {
	inner, _ := answer[key].(object)
	for _, name := range fields {
		delete(inner, name)
	}
	if len(inner) == 0 {
		delete(answer, key)
	}
}

// byName returns nil unless the value is a list whose items all have different names.
func byName(value any) object {
	list, _ := value.([]any)
	if len(list) == 0 {
		return nil
	}
	named := object{}
	for _, item := range list {
		name, _ := field(item, "name").(string)
		if name == "" || named[name] != nil {
			return nil
		}
		named[name] = item
	}
	return named
}

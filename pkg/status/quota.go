package status

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// room is how a quota stands now for a pod that it once refused.
type room int

const (
	roomUnknown room = iota
	hasRoom
	isFull
)

var (
	quotaRefusal = regexp.MustCompile(`exceeded quota: ([^,]+), requested: (\S+), used: `)
	// quotaAmount takes no exponent, since arithmetic on a huge one is slow.
	quotaAmount = regexp.MustCompile(`^([^=]+)=([0-9.]{1,30}[a-zA-Z]{0,2})$`)
)

// parseQuotaRefusal returns the quota's name and what the pod asked of it, or nothing if the message has another form.
func parseQuotaRefusal(message string) (string, corev1.ResourceList) {
	match := quotaRefusal.FindStringSubmatch(message)
	if match == nil {
		return "", nil
	}
	requested := corev1.ResourceList{}
	for text := range strings.SplitSeq(match[2], ",") {
		parts := quotaAmount.FindStringSubmatch(text)
		if parts == nil {
			return "", nil
		}
		amount, err := resource.ParseQuantity(parts[2])
		if err != nil {
			return "", nil
		}
		requested[corev1.ResourceName(parts[1])] = amount
	}
	return match[1], requested
}

func (c *podContext) quotaRoom(message string) room {
	name, requested := parseQuotaRefusal(message)
	if name == "" || !c.canRead("ResourceQuota") {
		return roomUnknown
	}
	quotas := c.snapshot.Quotas
	if len(quotas) == 0 && !c.history.quotas.Has(name) {
		return roomUnknown
	}
	for _, quota := range quotas {
		if quota.Name == name && exceeds(quota, requested) {
			return isFull
		}
	}
	return hasRoom // or it has been deleted
}

func exceeds(quota *corev1.ResourceQuota, requested corev1.ResourceList) bool {
	for name, amount := range requested {
		total := quota.Status.Used[name].DeepCopy()
		total.Add(amount)
		if hard, limited := quota.Status.Hard[name]; limited && total.Cmp(hard) > 0 {
			return true
		}
	}
	return false
}

package ladder

import "testing"

func TestIsPurpose(t *testing.T) {
	for text, want := range map[string]bool{
		"": false, "test": false, "just testing": false, "测试": false,
		"refund order 42": true, "为客户退款订单": true, "注文を返金する": true, "退款 order 42": true,
	} {
		if got := IsPurpose(text); got != want {
			t.Errorf("IsPurpose(%q) = %v", text, got)
		}
	}
}

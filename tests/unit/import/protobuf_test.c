#include "import/protobuf.h"
#include "writer.h"

static void reads_each_kind_of_field(void **state)
{
    (void)state;
    ig_text bytes = {0};
    put_integer(&bytes, 1, -2);
    put_float(&bytes, 300, 1.5F);
    put_string(&bytes, 2, "abc");
    ig_wire_fault fault = {0};
    ig_wire message = ig_wire_over(bytes.data, bytes.size, &fault);
    ig_field field;
    assert_true(ig_wire_next(&message, &field));
    assert_true(ig_field_integer(&field) == -2);
    assert_true(ig_wire_next(&message, &field));
    assert_int_equal(field.number, 300);
    assert_true(ig_field_float(&field) == 1.5F);
    assert_true(ig_wire_next(&message, &field));
    assert_ptr_equal(ig_field_bytes(&field).at, bytes.data + bytes.size - 3);
    assert_int_equal(ig_wire_size(field.payload), 3);
    assert_false(ig_wire_next(&message, &field));
    assert_null(fault.at);
    ig_text_free(&bytes);
}

static void joins_packed_and_unpacked_numbers(void **state)
{
    (void)state;
    static const uint8_t BYTES[] = {0x08, 1, 0x10, 9, 0x0A, 0, 0x0A, 3, 2, 0xAC, 0x02, 0x08, 4};
    static const uint64_t EXPECTED[] = {1, 2, 300, 4};
    ig_wire_fault fault = {0};
    ig_repeated numbers =
        ig_repeated_in(ig_wire_over(BYTES, sizeof BYTES, &fault), 1, IG_WIRE_VARINT);
    assert_int_equal(ig_repeated_count(numbers), IG_COUNT(EXPECTED));
    for (size_t i = 0; i < IG_COUNT(EXPECTED); i++) {
        uint64_t bits;
        assert_true(ig_repeated_next(&numbers, &bits));
        assert_int_equal(bits, EXPECTED[i]);
    }
    assert_null(fault.at);
}

static void tells_overruns_from_malformed_fields(void **state)
{
    (void)state;
    static const struct {
        const char *bytes;
        size_t size;
        bool overrun;
    } CASES[] = {
        {"\x08", 1, true},
        {"\x08\x80", 2, true},
        {"\x0d\1\2\3", 4, true},
        {"\x0a\4abc", 5, true},
        {"\x0a\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", 11, true},
        {"\0\1", 2, false},   /* field 0 */
        {"\x0b\1", 2, false}, /* a group */
        {"\x08\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01", 12, false},
    };
    for (size_t i = 0; i < IG_COUNT(CASES); i++) {
        ig_wire_fault fault = {0};
        assert_int_equal(ig_wire_count(ig_wire_over(CASES[i].bytes, CASES[i].size, &fault), 1), 0);
        assert_non_null(fault.at);
        assert_int_equal(fault.overrun, CASES[i].overrun);
    }
}

static void a_wrong_wire_type_stops_every_reader(void **state)
{
    (void)state;
    ig_wire_fault fault = {0};
    ig_wire message = ig_wire_over("\x08\1\x08\2", 4, &fault), other = message;
    ig_field field;
    assert_true(ig_wire_next(&message, &field));
    assert_int_equal(ig_wire_size(ig_field_bytes(&field)), 0);
    assert_non_null(fault.at);
    assert_false(ig_wire_next(&other, &field));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_each_kind_of_field),
        cmocka_unit_test(joins_packed_and_unpacked_numbers),
        cmocka_unit_test(tells_overruns_from_malformed_fields),
        cmocka_unit_test(a_wrong_wire_type_stops_every_reader),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

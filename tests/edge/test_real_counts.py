from tests.support.real_counts import largest_difference, loop_and_screen


def test_the_loop_finds_in_real_counts_what_screen_finds_in_their_spectra(data, tmp_path):
    records, screened = loop_and_screen(data, tmp_path, week=5, most=12)
    assert [record.verdict for record in records] == [row["verdict"] for row in screened]
    assert largest_difference(records, screened) < 0.002

import struct
import zlib
from array import array

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from micropancreas_fw.link import protocol
from micropancreas_fw.link.framing import MAX_FRAME_BYTES, Decoder, encode
from micropancreas_hil.link.exchange import frame_bytes

WORD = st.integers(-(2**31), 2**31 - 1)
WORDS = st.lists(WORD, min_size=1, max_size=protocol.MAX_WORDS)
JUNK = st.binary(max_size=600) | st.text(":0123456789ABCDEF\r\n", max_size=600).map(str.encode)


def by_the_book(body):
    return b":" + (body + struct.pack("<I", zlib.crc32(body))).hex().upper().encode() + b"\n"


def decoded(*chunks):
    decoder = Decoder()
    return [frame.tolist() for chunk in chunks for frame in decoder.feed(chunk)]


@given(WORDS)
def test_a_frame_is_the_hex_of_its_words_and_their_crc_32(words):
    text = bytearray(MAX_FRAME_BYTES)
    boards = text[: encode(array("i", words), len(words), text)]
    assert boards == frame_bytes(words) == by_the_book(struct.pack(f"<{len(words)}i", *words))


@settings(max_examples=300)
@given(st.lists(st.tuples(JUNK, WORDS), max_size=3), JUNK, st.integers(1, 300))
def test_frames_are_found_among_any_junk_however_it_is_split(pairs, last_junk, size):
    stream = b"".join(junk + frame_bytes(words) for junk, words in pairs) + last_junk
    chunks = [stream[at : at + size] for at in range(0, len(stream), size)]
    assert decoded(*chunks) == [words for _, words in pairs]


def test_no_single_changed_byte_makes_another_frame():
    words = [protocol.header(protocol.STEP, 7), 5, 5, 120, 0, 450, 100, 0, 0]
    frame = frame_bytes(words)
    for at in range(len(frame)):
        for byte in range(256):
            changed = frame[:at] + bytes([byte]) + frame[at + 1 :]
            assert decoded(changed) == ([words] if changed.upper() == frame else [])


@pytest.mark.parametrize(("size", "frames"), [(0, 0), (4, 1), (6, 0), (108, 1), (112, 0)])
def test_a_frame_holds_from_1_to_27_whole_words(size, frames):
    assert len(decoded(by_the_book(bytes(size)))) == frames


def test_the_longest_frame_fits_an_esp32s_input_buffer():
    assert len(frame_bytes([0] * protocol.MAX_WORDS)) == MAX_FRAME_BYTES <= 260


def test_a_console_may_add_a_carriage_return():
    words = [1] * protocol.MAX_WORDS
    assert decoded(frame_bytes(words).replace(b"\n", b"\r\n")) == [words]


def test_an_endless_frame_is_not_kept():
    decoder = Decoder()
    for chunk in [b":", *[b"00" * 20] * 100]:
        decoder.feed(chunk)
        assert len(decoder._pending) <= MAX_FRAME_BYTES

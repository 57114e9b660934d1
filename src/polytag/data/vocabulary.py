"""What column names and cell values usually mean. Names are compared by `name_key`."""

import re
import unicodedata


def name_words(name: str) -> list[str]:
    """The words of a column name, without case or accents: `createdAt` and `Created at` give the same."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200])
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", spaced.replace("(s)", "s")))
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFC", bare).casefold())


def name_key(name: str) -> str:
    return "".join(name_words(name)) or name.strip()


def _keys(names: str) -> frozenset[str]:
    return frozenset(map(name_key, names.split()))


TEXT_NAMES = _keys("text texts texte texto testo tekst текст 文本 テキスト 텍스트 النص")
BODY_NAMES = _keys(
    """body description content contents message abstract document sentence utterance narrative
    nachricht beschreibung inhalt contenu descripción mensaje contenido descrição mensagem descrizione
    messaggio bericht omschrijving описание сообщение 内容 正文 描述 本文 내용"""
)
PROSE_NAMES = _keys(
    """comment comments review question tweet post query feedback verbatim complaint plot overview synopsis
    article input prompt details transcript kommentar commentaire avis comentario 评论 コメント"""
)
TITLE_NAMES = _keys(
    """subject title summary headline heading short_description betreff titel objet sujet titre asunto
    título assunto oggetto titolo onderwerp заголовок 标题 件名 タイトル 제목"""
)
TAG_NAMES = _keys(
    """label labels tag tags étiquette étiquettes etiqueta etiquetas etichette rótulos schlagworte
    schlagwörter метки теги 标签 標籤 ラベル タグ 태그 라벨 الوسوم"""
)
CLASS_NAMES = _keys(
    """category categories topic topics genre genres class classes target targets intent intents theme
    themes emotion emotions aspect aspects codes subjects keywords terms cats accept annotations choices
    kategorie kategorien thema themen catégorie catégories categoría categorías categorie temas
    категория категории 类别 分类 カテゴリ"""
)
ID_WORDS = _keys("id uid uuid guid key no nr num number ref reference index idx 编号")
# Facts about a row. They are never taken for its text or its labels unless the user names them.
RECORD_WORDS = ID_WORDS | _keys(
    """status state priority severity satisfaction rating stars score scores confidence probability count
    total length date time timestamp created updated year month day requester assignee reporter author user
    username owner agent annotator rater by name email mail url link source channel language lang locale
    country region city split fold set version note notes remark remarks reply response answer
    resolution hash row unnamed statut estado priorität priorité prioridad datum fecha 状态 日期"""
)
# Yes/no columns that describe the handling of a row, not its text.
FLAG_WORDS = _keys(
    """reviewed verified checked resolved solved closed escalated done approved archived deleted processed
    validated labelled labeled annotated active public read starred attachment attachments train test dev
    validation holdout unclear vip"""
)
PREDICTED = "predicted_labels"
CORRECTED = "corrected_labels"
ADDED_COLUMNS = ("row", "suspicion", "add", "remove", "confidence", PREDICTED, CORRECTED)  # by `audit` and `suggest`
HEADER_NAMES = TEXT_NAMES | BODY_NAMES | PROSE_NAMES | TITLE_NAMES | TAG_NAMES | CLASS_NAMES | _keys(f"id {PREDICTED}")

NUMBER = re.compile(r"[-+−(]?\d[\d.,]{0,30}(?:[eE][-+]?\d+)?[-)%]?")
DATE = re.compile(r"\d{1,4}[-/. ](?:\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{1,4}(?:[T ,]+\d{1,2}:[\d:.+\- APMZUTC]*)?")
NUMBERED_COLUMN = re.compile(r"column_\d+")  # the names given where a table has no header
ADDRESS = re.compile(r"(?:https?://|www\.)\S+|[^@\s]{1,64}@[^@\s.]+\.\S+")


def is_figure(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or DATE.fullmatch(cell))


def is_sentence(cell: str) -> bool:
    """Longer than a name. Scripts written without spaces are measured in characters."""
    start = cell[:200]
    words = len(start.split()) + len(re.findall("[\u0e00-\u0e7f\u3040-\u9fff]", start)) / 2
    return words >= 5 or (words >= 2 and cell[-1] in ".?!。？！")


def is_id_name(name: str) -> bool:
    words = name_words(name)
    return name.strip() == "#" or (bool(words) and (words[-1] in ID_WORDS or words[0] == "id"))


def is_record_name(name: str) -> bool:
    words = name_words(name)
    return not words or words[-1] in RECORD_WORDS or words[0] in {"id", "created", "updated", "unnamed", "num"}

"""Takes secrets out of text. Hooks import this, so the rules are loaded only for text that could hold one."""

import sys

from memory_pipeline import secret_patterns

_RULES_MODULE = "memory_pipeline.transcripts.secret_rules"
# What other languages call a password, and a key or token. A space also stands for `_`, `-` or nothing.
PASSWORD_WORDS = (
    "passwort,kennwort,contraseña,contrasena,contrasenya,senha,palavra passe,mot de passe,parola,parolă,wachtwoord,"
    "lösenord,losenord,adgangskode,passord,salasana,hasło,haslo,heslo,jelszó,jelszo,lozinka,geslo,şifre,sifre,"
    "kata sandi,kata laluan,mật khẩu,mat khau,nenosiri,slaptažodis,пароль,парола,лозинка,κωδικός,סיסמה,סיסמא,"
    "كلمة المرور,كلمة السر,رمز عبور,گذرواژه,पासवर्ड,পাসওয়ার্ড,รหัสผ่าน,密码,密碼,口令,パスワード,暗証番号,비밀번호,암호,비번"
).split(",")
KEY_WORDS = (
    "clave,chave,chiave,clé,jeton,secreto,segredo,segreto,schlüssel,schluessel,geheimnis,sleutel,nyckel,nøgle,klucz,"
    "klíč,anahtar,anahtarı,kunci,khóa,ключ,токен,секрет,κλειδί,מפתח,مفتاح,कुंजी,密钥,密鑰,秘钥,金鑰,令牌,キー,鍵,"
    "トークン,シークレット,토큰,시크릿,키"
).split(",")
# Every rule needs one of these, or a long word.
_HINTS = (
    *"pass pw psk secret token key auth bearer cookie cred identified login curl mysql sqlcmd sqlplus mariadb".split(),
    *"mongo redis ldap smbclient :// ----- @tcp( @unix( _salt -salt pepper mdp mnemonic phrase".split(),
    *("pin code", "pincode", "pin_code", "http -", "https -", "zip ", "connect "),
    *(max(word.split(), key=len) for word in (*PASSWORD_WORDS, *KEY_WORDS)),
)
_LONG_WORD = 16


def redact(text: str) -> str:
    """`text` with each secret replaced by `[REDACTED]`. Redacting the result again changes nothing."""
    patterns = secret_patterns.in_use()
    if not patterns and _RULES_MODULE not in sys.modules and not could_hold_secret(text):
        return text
    from memory_pipeline.transcripts.secret_rules import apply_rules

    return apply_rules(text, patterns)


def has_secret(text: str) -> bool:
    return redact(text) != text


def could_hold_secret(text: str) -> bool:
    lowered = text.lower()
    # A path in small letters is only as long as its longest name.
    words = (word.split("/") if word.islower() and not any(map(str.isdigit, word)) else [word] for word in text.split())
    is_hinted = "PIN" in text or any(hint in lowered for hint in _HINTS)
    return is_hinted or any(len(part) >= _LONG_WORD for word in words for part in word)
